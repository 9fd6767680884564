#include "shutdown.h"

#include <assert.h>

#include "lend.h"

static weir_task *task_at(weir_list *link) { return weir_container_of(link, weir_task, link); }

static weir_queue *queue_at(weir_list *link) { return weir_container_of(link, weir_queue, link); }

static void halt_task(weir_list *link) {
  weir_task *task = task_at(link);
  if (task->outcome) {
    if (task->fiber) weir_scope_cancel(task->fiber, &task->fiber->root, WEIR_REASON_CANCELLED);
  } else if (!weir_task_group(task)) { /* members hear of it from their scope, unless shielded */
    weir_task_cancel(task, WEIR_REASON_CANCELLED);
  }
}

static void halt_queue(weir_list *link) { weir_list_visit(&queue_at(link)->tasks, halt_task); }

void weir_loop_halt(weir_loop *loop) {
  if (loop->halted_left > 0) return;
  loop->halted_id = loop->last_id;
  loop->halted_left = loop->unfinished;
  weir_list_visit(&loop->queues, halt_queue);
}

void weir_loop_halt_late_tasks(weir_loop *loop) {
  if (weir_loop_halted(loop)) weir_loop_halt(loop);
}

static void drain_task(weir_list *link) {
  weir_task *task = task_at(link);
  if (task->from_main && task->attempts == 0) {
    weir_task_cancel(task, WEIR_REASON_DRAINED);
  } else if (task->fiber) {
    if (weir_fiber_parked(task->fiber) && task->fiber->wait.ends_on_drain)
      weir_fiber_wake(task->fiber);
    for (weir_scope *scope = task->fiber->scope; scope; scope = scope->outer) {
      if (scope->ends_on_drain) weir_scope_cancel(task->fiber, scope, WEIR_REASON_DRAINED);
    }
  }
}

static void drain_queue(weir_list *link) {
  weir_list_visit(&queue_at(link)->tasks, drain_task);
  weir_queue_offer_room(queue_at(link));
}

static void on_grace_over(weir_timer *timer) {
  weir_loop *loop = weir_container_of(timer, weir_loop, grace);
  loop->left_undone = loop->out_of_grace = true;
  weir_loop_halt(loop);
}

void weir_loop_drain(weir_loop *loop, int64_t grace_ns) {
  if (loop->draining) return;
  loop->draining = true;
  int64_t due_ns = weir_clock_after(&loop->clock, grace_ns);
  weir_timer_start_background(&loop->clock, &loop->grace, due_ns, on_grace_over);
  weir_list_visit(&loop->queues, drain_queue);
}

bool weir_loop_wait_for_queues(weir_fiber *fiber, bool again) {
  weir_loop *loop = fiber->loop;
  if (weir_loop_halted(loop) || (again && fiber->wait.ended_by_idle)) return false;
  weir_list_each (link, &loop->queues) {
    if (queue_at(link) == &loop->spawned) continue;
    weir_fiber_park(fiber, WEIR_WAIT_LINGER, "begun tasks to end", &queue_at(link)->joiners);
    return true;
  }
  return false;
}

static bool is_worth_waiting_for(weir_task *task, const weir_task *main) {
  bool in_background = task->fiber && task->fiber->wait.kind == WEIR_WAIT_BACKGROUND;
  return !task->is_service && !task->unwatched && !in_background && weir_task_owner(task) != main;
}

bool weir_loop_wait_for_tasks(weir_fiber *fiber, bool again) {
  weir_loop *loop = fiber->loop;
  if (weir_loop_halted(loop) || (again && fiber->wait.ended_by_idle)) return false;
  if (weir_loop_wait_for_queues(fiber, false)) return true;
  const weir_task *main = weir_task_owner(fiber->task);
  weir_list_each (link, &loop->spawned.tasks) {
    if (!is_worth_waiting_for(task_at(link), main)) continue;
    weir_fiber_park(fiber, WEIR_WAIT_LINGER, "begun tasks to end", &task_at(link)->watchers);
    return true;
  }
  return false;
}

static weir_list *advance(const weir_list *link, bool backwards) {
  return backwards ? link->prev : link->next;
}

/* A fiber in a wait of this kind that a deadlock may end, or NULL. The oldest, except among those
 * that wait for tasks: there the newest is the nearest to the cause. */
static weir_fiber *find_waiting(weir_loop *loop, weir_wait_kind kind) {
  if (loop->parked[kind] == 0) return NULL;
  bool backwards = kind == WEIR_WAIT_TASK || kind == WEIR_WAIT_GROUP;
  for (weir_list *queue = &loop->queues; (queue = advance(queue, backwards)) != &loop->queues;) {
    weir_list *tasks = &queue_at(queue)->tasks;
    for (weir_list *link = tasks; (link = advance(link, backwards)) != tasks;) {
      weir_fiber *fiber = task_at(link)->fiber;
      if (fiber && fiber->wait.kind == kind && !fiber->wait.joining) return fiber;
    }
  }
  return NULL;
}

static bool wake_lingering(weir_loop *loop) {
  weir_fiber *fiber = find_waiting(loop, WEIR_WAIT_LINGER);
  if (!fiber) return false;
  fiber->wait.ended_by_idle = true;
  weir_fiber_wake(fiber);
  return true;
}

static void cancel_background(weir_loop *loop) {
  weir_fiber *fiber = find_waiting(loop, WEIR_WAIT_BACKGROUND);
  assert(fiber);
  weir_task_cancel(fiber->task, WEIR_REASON_CANCELLED);
}

bool weir_loop_wind_down(weir_loop *loop) {
  size_t dispensable = loop->parked[WEIR_WAIT_LINGER] + loop->parked[WEIR_WAIT_BACKGROUND];
  if ((int64_t)dispensable < loop->unfinished) return false;
  if (!wake_lingering(loop)) cancel_background(loop);
  return true;
}

static void strand_task(weir_list *link) {
  weir_task *task = task_at(link);
  bool needs_others = task->options && task->options->unmet_needs > 0;
  if (!task->fiber && !needs_others) weir_task_cancel(task, WEIR_REASON_STRANDED);
}

static void strand_queue(weir_list *link) { weir_list_visit(&queue_at(link)->tasks, strand_task); }

void weir_loop_break_deadlock(weir_loop *loop) {
  /* Causes before consequences: the error then reaches those who wait for the stuck task. */
  static const weir_wait_kind suspects[] = {WEIR_WAIT_CALLBACK, WEIR_WAIT_TIMER, WEIR_WAIT_QUEUE,
                                            WEIR_WAIT_TASK, WEIR_WAIT_GROUP};
  if (wake_lingering(loop)) return;
  for (size_t i = 0; i < sizeof suspects / sizeof *suspects; i++) {
    weir_fiber *fiber = find_waiting(loop, suspects[i]);
    if (!fiber) continue;
    fiber->wait.deadlocked = true;
    weir_fiber_interrupt(fiber);
    return;
  }
  weir_list_visit(&loop->queues, strand_queue);
  if (weir_list_empty(&loop->ready))
    cancel_background(loop); /* all other tasks wait for a background one */
}
