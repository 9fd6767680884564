#include "aside.h"

#include "admission.h"
#include "group.h"
#include "loop.h"

weir_task *weir_task_principal(weir_task *task) {
  weir_group *group = weir_task_group(task);
  return group && task->queue == &task->queue->loop->spawned ? group->principal : task;
}

static void release_returning_fiber(weir_fiber *principal) {
  weir_fiber *fiber = principal->returning;
  principal->returning = NULL;
  if (fiber) weir_fiber_wake(fiber);
}

weir_fiber *weir_aside_begin(weir_fiber *fiber, const weir_queue *queue) {
  weir_task *task = weir_task_principal(fiber->task);
  if (task->queue != queue || queue == &fiber->loop->spawned) return NULL;
  weir_fiber *principal = task->fiber;
  fiber->wait.aside = true;
  if (principal->aside_waits++ == 0) principal->front = 0;
  if (task->aside) {
    weir_line_leave(task);
    release_returning_fiber(principal);
  } else if (task->running && task->place == WEIR_NOWHERE) {
    task->aside = true;
    weir_slots_release(task);
  } else if (task->terms && task->terms->excuse) {
    weir_excuse_end(task);
  }
  return principal;
}

void weir_aside_returned(weir_task *task) {
  task->aside = false;
  release_returning_fiber(task->fiber);
}

void weir_aside_cut_short(weir_task *task) {
  if (!task->aside) return;
  weir_line_leave(task);
  weir_slots_take(task);
  weir_aside_returned(task);
}

static void abort_return(weir_fiber *fiber) {
  weir_aside_cut_short(weir_task_principal(fiber->task));
}

bool weir_aside_end(weir_fiber *fiber) {
  weir_task *task = weir_task_principal(fiber->task);
  weir_fiber *principal = task->fiber;
  fiber->wait.aside = false;
  if (--principal->aside_waits > 0 || !task->aside) return true;
  if (fiber->scope->cancelled || fiber->wait.deadlocked) {
    weir_aside_cut_short(task);
    return true;
  }
  bool joining = fiber->wait.joining;
  weir_fiber_park(fiber, WEIR_WAIT_QUEUE, "its slot in", NULL);
  fiber->wait.joining = joining;
  fiber->wait.subject = task->queue;
  fiber->wait.task = task;
  fiber->wait.abort = abort_return;
  principal->returning = fiber;
  weir_line_return(task);
  return false;
}
