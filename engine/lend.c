#include "lend.h"

#include "admission.h"
#include "group.h"
#include "loop.h"

weir_task *weir_task_owner(weir_task *task) {
  weir_group *group = weir_task_group(task);
  return group && task->queue == &task->queue->loop->spawned ? group->owner : task;
}

static void release_returning_fiber(weir_fiber *owner) {
  weir_fiber *fiber = owner->returning;
  owner->returning = NULL;
  if (fiber) weir_fiber_wake(fiber);
}

weir_fiber *weir_lend_begin(weir_fiber *fiber, const weir_queue *queue) {
  weir_task *task = weir_task_owner(fiber->task);
  if (task->queue != queue || queue == &fiber->loop->spawned) return NULL;
  weir_fiber *owner = task->fiber;
  fiber->wait.lends_slots = true;
  if (owner->lending_waits++ == 0) owner->front = 0;
  if (task->lending) {
    weir_line_leave(task);
    release_returning_fiber(owner);
  } else if (task->running && task->place == WEIR_NOWHERE) {
    task->lending = true;
    weir_slots_release(task);
  } else if (task->options && task->options->replay) {
    weir_replay_end(task);
  }
  return owner;
}

void weir_lend_returned(weir_task *task) {
  task->lending = false;
  release_returning_fiber(task->fiber);
}

void weir_lend_reclaim(weir_task *task) {
  if (!task->lending) return;
  weir_line_leave(task);
  weir_slots_take(task);
  weir_lend_returned(task);
}

static void abort_return(weir_fiber *fiber) { weir_lend_reclaim(weir_task_owner(fiber->task)); }

bool weir_lend_end(weir_fiber *fiber) {
  weir_task *task = weir_task_owner(fiber->task);
  weir_fiber *owner = task->fiber;
  fiber->wait.lends_slots = false;
  if (--owner->lending_waits > 0 || !task->lending) return true;
  if (fiber->scope->cancelled || fiber->wait.deadlocked) {
    weir_lend_reclaim(task);
    return true;
  }
  bool joining = fiber->wait.joining;
  weir_fiber_park(fiber, WEIR_WAIT_QUEUE, "its slot in", NULL);
  fiber->wait.joining = joining;
  fiber->wait.subject = task->queue;
  fiber->wait.task = task;
  fiber->wait.abort = abort_return;
  owner->returning = fiber;
  weir_line_return(task);
  return false;
}
