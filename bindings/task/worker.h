/* A worker is a fiber with a Lua coroutine to run on. It takes a task through to its end, then the
 * next one without yielding if it may, and otherwise goes back to a pool. */
#ifndef BINDINGS_WORKER_H
#define BINDINGS_WORKER_H

#include "bindings/runtime/runtime.h"

/* Its user values. */
typedef enum worker_value {
  WORKER_THREAD = 1,
  WORKER_ERROR,
  WORKER_TRACEBACK,
  WORKER_CLEANUPS,
  WORKER_VALUES = WORKER_CLEANUPS
} worker_value;

struct worker {
  weir_fiber fiber;
  lua_State *thread;
  lua_State *innermost; /* that one, or the script's own coroutine that is running inside it */
  record *record;       /* the innermost that its task has begun, or NULL */
  anchor anchor;
  int results;       /* of its task, on its stack */
  unsigned pinned;   /* resumes under way that a wait could not yield through */
  uint8_t origin;    /* error_origin */
  uint8_t verdict;   /* weir_outcome, from when the task's code has ended */
  bool error_is_old; /* its `retry_after` has been obeyed, here or in another task */
  bool uses_reserve; /* of the budget, while it runs: its task has failed, and must still end */
  bool has_cleanups;
  bool warned;  /* that its task holds the loop */
  bool entered; /* its coroutine has begun */

  /* The module's operation that it waits for. */
  bool op_finished, op_is_cleanup;
  letter op_letter;
  weir_cancel_fn *op_cancel;
  lua_CFunction op_continuation;
};

static inline worker *worker_of(weir_fiber *fiber) { return weir_owner(fiber, worker, fiber); }

/* Whether a yield from its coroutines is a wait, and not the script's own. */
static inline bool worker_is_waiting(const worker *self) {
  return weir_fiber_parked(&self->fiber) || weir_list_linked(&self->fiber.entry.link);
}

/* The worker of the running task. Raises outside a task, as in a finalizer between them. */
static inline worker *worker_check(lua_State *L) {
  worker *self = runtime_of(L)->current;
  if (!self) weir_misuse(L, "this call works only inside a task");
  return self;
}

/* Push and pop a user value. Never raise. */
void worker_get(lua_State *L, const worker *self, worker_value which);
void worker_set(lua_State *L, const worker *self, worker_value which);

/* Lets go of idle workers beyond `most`. */
void workers_trim(runtime *rt, size_t most);

/* For weir_host. */
void worker_start(weir_loop *loop, weir_task *admitted);
void worker_resume(weir_loop *loop, weir_fiber *fiber);

#endif
