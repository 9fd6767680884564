/* Decides how a task has ended, and stores that in its handle. Nothing here raises.
 * `first` is where the results, or the error, begin on the stack, right above the task. */
#ifndef BINDINGS_RUN_OUTCOME_H
#define BINDINGS_RUN_OUTCOME_H

#include "bindings/base/runner.h"
#include "bindings/task/task.h"

/* The slow path of outcome_decide, for code that has raised. */
void outcome_decide_error(lua_State *L, runner *self, int first, int status);

/* Call when the task's code has ended with `status`. Sets the runner's `outcome`, and pushes the
 * traceback after an error. */
static inline void outcome_decide(lua_State *L, runner *self, int first, int status) {
  self->outcome = WEIR_SUCCEEDED;
  self->results = lua_gettop(L) - first + 1;
  if (status != LUA_OK && status != LUA_YIELD) {
    outcome_decide_error(L, self, first, status);
  } else if (self->results > 4 && !lua_checkstack(L, LUA_MINSTACK - 6)) {
    /* They have taken up the frame's spare room. */
    outcome_decide_error(L, self, first, LUA_ERRMEM);
  }
}

/* Call when the task's cleanups have run too. Stores the results or the failure. A cancellation
 * up to this point overrides a success. */
void outcome_settle(lua_State *L, runner *self, int first);

/* Ends, with kind `memory`, an admitted task for which no runner could be made. */
void outcome_fail_unstarted(runtime *rt, task *admitted);

/* Applies the `retry_after` and `overload` of the error at `index`: they hold back the running
 * task's key or queue, and lower an adaptive limit. */
void outcome_apply_hints(lua_State *L, int index);

#endif
