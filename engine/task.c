#include "task.h"

#include <assert.h>

#include "admission.h"
#include "cost.h"
#include "group.h"
#include "lane.h"
#include "lend.h"
#include "loop.h"
#include "signals.h"

static weir_clock *clock_of(const weir_task *task) { return &task->queue->loop->clock; }

static void line_up_unless_held(weir_task *task) {
  if (task->options->unmet_needs == 0 && !weir_task_delayed(task)) weir_line_append(task);
}

static void on_delay_over(weir_timer *timer) {
  line_up_unless_held(weir_container_of(timer, weir_timing, delay)->task);
}

static void on_deadline(weir_timer *timer) {
  weir_task_cancel(weir_container_of(timer, weir_timing, deadline)->task, WEIR_REASON_DEADLINE);
}

static void start_timers(weir_task *task, weir_timing *timing) {
  weir_clock *clock = clock_of(task);
  timing->task = task;
  if (timing->deadline_ns != WEIR_NEVER) {
    weir_timer_start(clock, &timing->deadline, weir_clock_after(clock, timing->deadline_ns),
                     on_deadline);
  }
  if (timing->delay_ns > 0) {
    weir_timer_start(clock, &timing->delay, weir_clock_after(clock, timing->delay_ns),
                     on_delay_over);
  }
}

/* Takes the task out of whatever would lead to its start. */
static void withdraw(weir_task *task) {
  weir_line_leave(task);
  weir_task_options *options = task->options;
  if (!options) return;
  if (options->timing) weir_timer_stop(clock_of(task), &options->timing->delay);
  for (size_t i = 0; i < options->need_count; i++) weir_list_remove(&options->needs[i].entry.link);
}

/* Passes the end of `needed`, which did not succeed, on to a task that needs it. */
static void pass_on(const weir_task *needed, weir_need *need) {
  weir_task *dependent = need->dependent;
  weir_loop *loop = dependent->queue->loop;
  if (dependent->reason) return;
  if (needed->outcome == WEIR_FAILED) {
    loop->host->skipped(dependent, need);
    weir_task_cancel(dependent, WEIR_REASON_SKIPPED);
  } else {
    dependent->reason =
        needed->reason == WEIR_REASON_DRAINED ? WEIR_REASON_DRAINED : WEIR_REASON_CANCELLED;
    weir_list_append(&loop->cascade, &need->entry.link);
  }
}

static void watch_needs(weir_task *task) {
  weir_task_options *options = task->options;
  for (size_t i = 0; i < options->need_count && !task->reason; i++) {
    weir_need *need = &options->needs[i];
    need->entry.kind = WEIR_ENTRY_NEED;
    need->dependent = task;
    if (need->needed->outcome == WEIR_UNSETTLED) {
      weir_list_append(&need->needed->watchers, &need->entry.link);
      options->unmet_needs++;
    } else if (need->needed->outcome != WEIR_SUCCEEDED) {
      pass_on(need->needed, need);
    }
  }
}

/* Returns whether the task may line up now. */
static bool apply_options(weir_task *task) {
  weir_task_options *options = task->options;
  options->task = task;
  if (options->timing) start_timers(task, options->timing);
  if (options->group) {
    weir_group_add(options->group, task);
  } else if (options->adopter) {
    weir_list_append(&options->adopter->descendants, &options->member);
  }
  if (task->reason == WEIR_REASON_INVALID) weir_line_fail_unstarted(task);
  watch_needs(task);
  return !task->reason && options->unmet_needs == 0 && !weir_task_delayed(task);
}

WEIR_HOT WEIR_OUT_OF_LINE static void submit_in_full(weir_task *task, bool unshift) {
  weir_loop *loop = task->queue->loop;
  if (!task->options || apply_options(task)) (unshift ? weir_line_unshift : weir_line_append)(task);
  if (!task->options) return;
  if (task->options->group) weir_group_after_submit(task->options->group, task);
  weir_loop_cascade(loop);
}

/* Whether nothing holds the task back or cancels it, and its line is the queue's own. */
static bool joins_line_at_once(const weir_task *task, const weir_task_options *options) {
  if ((uintptr_t)options->timing | (uintptr_t)options->lane | (uintptr_t)options->adopter |
      options->need_count | options->replay | task->reason) {
    return false;
  }
  return !options->group || !weir_group_acts_on_newcomers(options->group);
}

void weir_task_submit(weir_task *task, weir_queue *queue, bool unshift) {
  weir_loop *loop = queue->loop;
  weir_task_options *options = task->options;
  task->id = ++loop->last_id;
  weir_list_init(&task->watchers);
  weir_queue_add(queue, task);
  if (WEIR_UNLIKELY(loop->watched)) loop->host->task_event(task, WEIR_PUSHED, WEIR_UNSETTLED);
  if (WEIR_UNLIKELY(unshift || (options && !joins_line_at_once(task, options)))) {
    submit_in_full(task, unshift);
    return;
  }
  if (options) options->task = task;
  if (options && options->group) weir_group_add(options->group, task);
  weir_line_append_keyless(queue, task, options ? options->priority : 0);
}

void weir_task_begin(weir_task *task, weir_fiber *fiber) {
  fiber->loop->starting = NULL;
  task->fiber = fiber;
  fiber->task = task;
  if (WEIR_UNLIKELY(task->reason)) weir_scope_cancel(fiber, &fiber->root, task->reason);
}

WEIR_OUT_OF_LINE void weir_task_cancel(weir_task *task, weir_reason reason) {
  if (task->outcome || task->place == WEIR_FAILING_UNSTARTED) return;
  if (!task->reason) task->reason = (uint8_t)reason;
  if (task->fiber) {
    weir_scope_cancel(task->fiber, &task->fiber->root, task->reason);
    return;
  }
  if (task == task->queue->loop->starting) return; /* weir_task_begin finds the reason */
  withdraw(task);
  if (weir_reason_is_cancellation(task->reason)) {
    weir_task_settle(task, WEIR_CANCELLED);
    weir_task_finish(task);
  } else {
    weir_line_fail_unstarted(task);
  }
}

void weir_task_settle(weir_task *task, weir_outcome outcome) {
  assert(!task->outcome && task->place == WEIR_NOWHERE);
  weir_queue *queue = task->queue;
  weir_loop *loop = queue->loop;
  const weir_task_options *options = task->options;
  if (WEIR_UNLIKELY(loop->watched)) loop->host->task_event(task, WEIR_ENDED, outcome);
  task->outcome = (uint8_t)outcome;
  task->node.rank.minor = ++loop->settled;
  if (WEIR_UNLIKELY(task->reason) && task->fiber) task->fiber->root = (weir_scope){0};
  if (options) {
    if (WEIR_UNLIKELY(options->timing)) weir_timer_stop(&loop->clock, &options->timing->deadline);
    if (options->group) weir_group_settle(options->group, task);
  }
  weir_queue_settle(queue, task, outcome);
}

WEIR_OUT_OF_LINE static bool notify_watchers(weir_task *task) {
  bool awaited = false;
  for (weir_list *link; (link = weir_list_shift(&task->watchers));) {
    if (weir_container_of(link, weir_entry, link)->kind == WEIR_ENTRY_FIBER) {
      weir_fiber_wake(weir_fiber_of(link));
      awaited = true;
      continue;
    }
    weir_need *need = weir_container_of(link, weir_need, entry.link);
    if (task->outcome != WEIR_SUCCEEDED) {
      pass_on(task, need);
    } else if (!need->dependent->reason) {
      need->dependent->options->unmet_needs--;
      line_up_unless_held(need->dependent);
    }
  }
  return awaited;
}

static void leave_fiber(weir_task *task) {
  weir_fiber *fiber = task->fiber;
  assert(fiber->scope == &fiber->root && weir_list_empty(&fiber->groups));
  if (WEIR_UNLIKELY(fiber->root.cancelled)) fiber->root = (weir_scope){0};
  fiber->task = NULL;
  task->fiber = NULL;
}

WEIR_OUT_OF_LINE static void release_options(weir_task *task, weir_task_options *options) {
  if (options->replay) weir_replay_end(task);
  if (options->costs) weir_cost_finish(task);
  if (options->lane) {
    weir_lane_release(options->lane);
    options->lane = NULL;
  }
  if (options->listener) weir_listener_close(options->listener);
}

bool weir_task_finish(weir_task *task) {
  assert(task->outcome && !task->lending);
  weir_queue *queue = task->queue;
  weir_loop *loop = queue->loop;
  weir_task_options *options = task->options;
  if (task->fiber) leave_fiber(task);
  /* Watchers come first, so that they can act before the slot goes to another task. */
  bool awaited = WEIR_UNLIKELY(!weir_list_empty(&task->watchers)) && notify_watchers(task);
  if (options && options->group) {
    awaited |= weir_group_finish(options->group, task);
  } else if (options && options->adopter) {
    weir_group_finish_descendant(options->adopter, task);
  }
  if (task->running) weir_slots_release(task);
  if (options && WEIR_UNLIKELY((uintptr_t)options->costs | (uintptr_t)options->lane |
                               (uintptr_t)options->listener | options->replay)) {
    release_options(task, options);
  }
  weir_queue_remove(queue, task);
  if (WEIR_UNLIKELY(task->id <= loop->halted_id)) loop->halted_left--;
  loop->host->finished(task, queue);
  weir_loop_cascade(loop);
  return awaited;
}

void weir_task_await(weir_task *task, weir_fiber *fiber) {
  weir_fiber_park(fiber, WEIR_WAIT_TASK, "task", &task->watchers);
  fiber->wait.subject = task;
  weir_fiber *owner = weir_lend_begin(fiber, task->queue);
  if (owner) weir_line_promote(task, &owner->front);
}

static void abort_admission(weir_fiber *fiber) {
  weir_line_leave(fiber->task);
  weir_fiber_wake(fiber);
}

static void await_admission(weir_task *task) {
  task->fiber->corrected_id = 0;
  weir_fiber_park(task->fiber, WEIR_WAIT_QUEUE, "its retry in", NULL);
  task->fiber->wait.subject = task->queue;
  task->fiber->wait.task = task;
  task->fiber->wait.abort = abort_admission;
}

static void on_pause_over(weir_timer *timer) {
  weir_line_append(weir_container_of(timer, weir_fiber, timer)->task);
}

void weir_task_readmit(weir_task *task, int64_t pause_ns) {
  weir_lend_reclaim(task);
  if (task->running) {
    weir_slots_release(task);
  } else {
    weir_replay_end(task);
  }
  await_admission(task);
  weir_clock *clock = clock_of(task);
  if (pause_ns == 0) {
    weir_line_append(task);
  } else {
    weir_timer_start(clock, &task->fiber->timer, weir_clock_after(clock, pause_ns), on_pause_over);
  }
}

void weir_task_respend(weir_task *task) {
  weir_lend_reclaim(task);
  await_admission(task);
  weir_line_respend(task);
}

int64_t weir_task_hold_back(weir_task *task, int64_t duration_ns) {
  weir_queue *queue = task->queue;
  weir_lane *lane = weir_task_lane(task);
  weir_gate *gate = lane ? &lane->gate : &queue->gate;
  int64_t now_ns = weir_clock_now(clock_of(task));
  int64_t former_ns = weir_time_latest(gate->held_until_ns, now_ns);
  gate->held_until_ns = weir_time_latest(former_ns, weir_time_add(now_ns, duration_ns));
  queue->has_holds = true;
  return gate->held_until_ns - former_ns;
}
