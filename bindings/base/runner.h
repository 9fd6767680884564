/* A runner is a fiber with a Lua coroutine to run tasks on. Runners are pooled: one takes a task
 * through to its end, then the next task without yielding if it may, and otherwise becomes idle. */
#ifndef BINDINGS_BASE_RUNNER_H
#define BINDINGS_BASE_RUNNER_H

#include "runtime.h"

/* A runner's user values. */
typedef enum runner_value {
  RUNNER_THREAD = 1,
  RUNNER_ERROR,
  RUNNER_TRACEBACK,
  RUNNER_CLEANUPS,
  RUNNER_ATTEMPTS,
  RUNNER_VALUES = RUNNER_ATTEMPTS
} runner_value;

struct runner {
  weir_fiber fiber;
  lua_State *thread;
  lua_State *innermost; /* `thread`, or the script's own coroutine that is running inside it */
  void *record;         /* for record/: the innermost record that its task has begun, or NULL */
  void *attempts;       /* for run/: the userdata of RUNNER_ATTEMPTS, or NULL */
  void *unarmed;        /* for wait/: a frame whose timeout is still to be started, or NULL */
  anchor anchor;
  int results;       /* how many results its task has left on the stack */
  unsigned pinned;   /* resumes under way that a wait could not yield through */
  uint8_t origin;    /* error_origin */
  uint8_t outcome;   /* weir_outcome, from when the task's code has ended */
  bool error_is_old; /* its `retry_after` has been obeyed, here or in another task */
  bool uses_reserve; /* its task has failed, and may use the budget's reserve to end */
  bool has_cleanups;
  bool warned;  /* its task has been reported for holding the loop */
  bool entered; /* its coroutine has begun */

  /* The module's operation that it waits for. */
  bool op_finished, op_is_cleanup;
  inbox_message op_message;
  weir_cancel_fn *op_cancel;
  lua_CFunction op_continuation;
};

/* The runner whose fiber this is. */
static inline runner *runner_of(weir_fiber *fiber) {
  return weir_container_of(fiber, runner, fiber);
}

/* Whether a yield from its coroutines is a wait, and not the script's own. */
static inline bool runner_is_waiting(const runner *self) {
  return weir_fiber_parked(&self->fiber) || weir_list_linked(&self->fiber.entry.link);
}

/* The runner of the running task. Raises outside a task, as in a finalizer between them. */
static inline runner *runner_check(lua_State *L) {
  runner *self = runtime_of(L)->current;
  if (!self) weir_misuse(L, "this call works only inside a task");
  return self;
}

/* Pushes one of the runner's user values. Never raises. */
void runner_get(lua_State *L, const runner *self, runner_value which);

/* Pops a value into one of the runner's user values. Never raises. */
void runner_set(lua_State *L, const runner *self, runner_value which);

/* Lets idle runners be collected, until at most `max` are left. */
void runners_trim(runtime *rt, size_t max);

/* Takes an idle runner, or makes one whose coroutine will run `body`. NULL if there is no
 * memory. */
runner *runner_acquire(runtime *rt, lua_CFunction body);

/* Returns a runner that has no task to the pool. */
static inline void runner_release(runtime *rt, runner *self) {
  weir_list_append(&rt->idle_runners, &self->fiber.entry.link);
  rt->idle_count++;
}

#endif
