/* A queue's listeners. They run in the task that the event is about, and may wait. */
#ifndef BINDINGS_RUN_LISTENERS_H
#define BINDINGS_RUN_LISTENERS_H

#include "bindings/queue/queue.h"
#include "bindings/task/task.h"

/* Whether anyone listens for how this task has settled. */
static inline bool listeners_await_outcome(const task *settled) {
  const queue *owner = queue_of(settled->core.queue);
  if (!owner || !owner->listened) return false;
  weir_outcome outcome = settled->core.outcome;
  return outcome != WEIR_CANCELLED &&
         owner->listened >> (outcome == WEIR_FAILED ? QUEUE_ON_FAILED : QUEUE_ON_DONE) & 1;
}

/* As listeners_await_outcome, for a task that is about to succeed. */
static inline bool listeners_await_success(const task *ended) {
  const queue *owner = queue_of(ended->core.queue);
  return owner && owner->listened >> QUEUE_ON_DONE & 1;
}

/* (the running task, which has settled) Calls the queue's `done` or `failed` listeners. */
int listeners_notify_outcome(lua_State *L);

/* (error, pause) Calls the `retry` listeners of the running task's queue. */
int listeners_notify_retry(lua_State *L);

#endif
