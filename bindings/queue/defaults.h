/* The timeout and the retries of a task that has been submitted. One that has no options of its own
 * has no extras either, and goes by its queue's. */
#ifndef BINDINGS_QUEUE_DEFAULTS_H
#define BINDINGS_QUEUE_DEFAULTS_H

#include "bindings/task/task.h"
#include "queue.h"

/* The timeout of each attempt, or WEIR_NEVER. */
static inline int64_t task_timeout(const task *self) {
  if (self->core.options) return task_extras_of(self)->timeout_ns;
  const queue *owner = queue_of(self->core.queue);
  return owner ? owner->timeout_ns : WEIR_NEVER;
}

/* Whether it has a retry policy. */
static inline bool task_retries(const task *self) {
  if (self->core.options) return task_extras_of(self)->retries;
  const queue *owner = queue_of(self->core.queue);
  return owner && owner->retries;
}

/* Pushes the retry policy of the task at `handle`, or nil. Never raises. */
static inline void task_push_retry(lua_State *L, int handle) {
  const task *self = lua_touserdata(L, handle);
  if (task_get(L, handle, TASK_RETRY) != LUA_TNIL || !task_retries(self)) return;
  lua_pop(L, 1);
  queue_get(L, queue_of(self->core.queue), QUEUE_RETRY);
}

#endif
