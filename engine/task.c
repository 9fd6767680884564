#include "task.h"

#include <assert.h>

#include "admission.h"
#include "aside.h"
#include "cost.h"
#include "group.h"
#include "lane.h"
#include "loop.h"
#include "signals.h"

static weir_clock *clock_of(const weir_task *task) { return &task->queue->loop->clock; }

static void line_up_unless_held(weir_task *task) {
  if (task->terms->unmet_needs == 0 && !weir_task_delayed(task)) weir_line_append(task);
}

static void on_delay_over(weir_timer *timer) {
  line_up_unless_held(weir_owner(timer, weir_timing, delay)->task);
}

static void on_deadline(weir_timer *timer) {
  weir_task_cancel(weir_owner(timer, weir_timing, deadline)->task, WEIR_DEADLINE);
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
  weir_terms *terms = task->terms;
  if (!terms) return;
  if (terms->timing) weir_timer_stop(clock_of(task), &terms->timing->delay);
  for (size_t i = 0; i < terms->need_count; i++) weir_list_remove(&terms->needs[i].entry.link);
}

/* Passes the end of `needed`, which did not succeed, on to a task that needs it. */
static void pass_on(const weir_task *needed, weir_need *need) {
  weir_task *dependent = need->dependent;
  weir_loop *loop = dependent->queue->loop;
  if (dependent->reason) return;
  if (needed->outcome == WEIR_FAILED) {
    loop->host->skipped(dependent, need);
    weir_task_cancel(dependent, WEIR_SKIPPED);
  } else {
    dependent->reason = needed->reason == WEIR_DRAINED ? WEIR_DRAINED : WEIR_CANCELLED;
    weir_list_append(&loop->cascade, &need->entry.link);
  }
}

static void watch_needs(weir_task *task) {
  weir_terms *terms = task->terms;
  for (size_t i = 0; i < terms->need_count && !task->reason; i++) {
    weir_need *need = &terms->needs[i];
    need->entry.kind = WEIR_ENTRY_NEED;
    need->dependent = task;
    if (need->needed->outcome == WEIR_UNSETTLED) {
      weir_list_append(&need->needed->watchers, &need->entry.link);
      terms->unmet_needs++;
    } else if (need->needed->outcome != WEIR_SUCCEEDED) {
      pass_on(need->needed, need);
    }
  }
}

/* Returns whether the task may line up now. */
WEIR_OUT_OF_LINE static bool apply_terms(weir_task *task) {
  weir_terms *terms = task->terms;
  terms->task = task;
  if (terms->timing) start_timers(task, terms->timing);
  if (terms->group) {
    weir_group_add(terms->group, task);
  } else if (terms->adopter) {
    weir_list_append(&terms->adopter->descendants, &terms->member);
  }
  if (task->reason == WEIR_INVALID) weir_line_doom(task);
  watch_needs(task);
  return !task->reason && terms->unmet_needs == 0 && !weir_task_delayed(task);
}

void weir_task_submit(weir_task *task, weir_queue *queue, bool unshift) {
  weir_loop *loop = queue->loop;
  task->id = ++loop->last_id;
  weir_list_init(&task->watchers);
  weir_queue_add(queue, task);
  if (loop->watched) loop->host->noted(task, WEIR_PUSHED, WEIR_UNSETTLED);
  if (!task->terms || apply_terms(task)) (unshift ? weir_line_unshift : weir_line_append)(task);
  if (!task->terms) return;
  if (task->terms->group) weir_group_welcome(task->terms->group, task);
  weir_loop_cascade(loop);
}

void weir_task_begin(weir_task *task, weir_fiber *fiber) {
  fiber->loop->starting = NULL;
  task->fiber = fiber;
  fiber->task = task;
  if (task->reason) weir_scope_cancel(fiber, &fiber->root, task->reason);
}

WEIR_OUT_OF_LINE void weir_task_cancel(weir_task *task, weir_reason reason) {
  if (task->outcome || task->place == WEIR_DOOMED) return;
  if (!task->reason) task->reason = (uint8_t)reason;
  if (task->fiber) {
    weir_scope_cancel(task->fiber, &task->fiber->root, task->reason);
    return;
  }
  if (task == task->queue->loop->starting) return; /* weir_task_begin finds the reason */
  withdraw(task);
  if (weir_reason_is_cancellation(task->reason)) {
    weir_task_settle(task, WEIR_DROPPED);
    weir_task_finish(task);
  } else {
    weir_line_doom(task);
  }
}

void weir_task_settle(weir_task *task, weir_outcome outcome) {
  assert(!task->outcome && task->place == WEIR_NOWHERE);
  weir_loop *loop = task->queue->loop;
  if (loop->watched) loop->host->noted(task, WEIR_ENDED, outcome);
  task->outcome = (uint8_t)outcome;
  task->node.rank.minor = ++loop->settled;
  if (task->reason && task->fiber) task->fiber->root = (weir_scope){0};
  if (task->terms) {
    if (task->terms->timing) weir_timer_stop(clock_of(task), &task->terms->timing->deadline);
    if (task->terms->group) weir_group_settle(task->terms->group, task);
  }
  weir_queue_settle(task->queue, task);
}

WEIR_OUT_OF_LINE static bool notify_watchers(weir_task *task) {
  bool awaited = false;
  for (weir_list *link; (link = weir_list_shift(&task->watchers));) {
    if (weir_owner(link, weir_entry, link)->kind == WEIR_ENTRY_FIBER) {
      weir_fiber_wake(weir_fiber_of(link));
      awaited = true;
      continue;
    }
    weir_need *need = weir_owner(link, weir_need, entry.link);
    if (task->outcome != WEIR_SUCCEEDED) {
      pass_on(task, need);
    } else if (!need->dependent->reason) {
      need->dependent->terms->unmet_needs--;
      line_up_unless_held(need->dependent);
    }
  }
  return awaited;
}

static void leave_fiber(weir_task *task) {
  weir_fiber *fiber = task->fiber;
  assert(fiber->scope == &fiber->root && weir_list_empty(&fiber->groups));
  if (fiber->root.cancelled) fiber->root = (weir_scope){0};
  fiber->task = NULL;
  task->fiber = NULL;
}

bool weir_task_finish(weir_task *task) {
  assert(task->outcome && !task->aside);
  weir_queue *queue = task->queue;
  weir_loop *loop = queue->loop;
  weir_terms *terms = task->terms;
  if (task->fiber) leave_fiber(task);
  /* Watchers come first, so that they can act before the slot goes to another task. */
  bool awaited = !weir_list_empty(&task->watchers) && notify_watchers(task);
  if (terms && terms->group) {
    weir_group_finish(terms->group, task);
    awaited = true;
  } else if (terms && terms->adopter) {
    weir_group_finish_descendant(terms->adopter, task);
  }
  if (task->running) weir_slots_release(task);
  if (terms && terms->excuse) weir_excuse_end(task);
  if (terms && terms->costs) weir_cost_finish(task);
  if (terms && terms->lane) {
    weir_lane_release(terms->lane);
    terms->lane = NULL;
  }
  if (terms && terms->listener) weir_listener_close(terms->listener);
  weir_queue_remove(queue, task);
  if (task->id <= loop->halted_id) loop->halted_left--;
  loop->host->finished(task, queue);
  weir_loop_cascade(loop);
  return awaited;
}

void weir_task_await(weir_task *task, weir_fiber *fiber) {
  weir_fiber_park(fiber, WEIR_WAIT_TASK, "task", &task->watchers);
  fiber->wait.subject = task;
  weir_fiber *principal = weir_aside_begin(fiber, task->queue);
  if (principal) weir_line_promote(task, &principal->front);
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
  weir_line_append(weir_owner(timer, weir_fiber, timer)->task);
}

void weir_task_readmit(weir_task *task, int64_t pause_ns) {
  weir_aside_cut_short(task);
  if (task->running) {
    weir_slots_release(task);
  } else {
    weir_excuse_end(task);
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
  weir_aside_cut_short(task);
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
