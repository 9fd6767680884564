/* Decides how a task has ended, and stores that in its handle. Nothing here raises.
 * `first` is where the results, or the error, begin on the stack, right above the task. */
#ifndef BINDINGS_RUN_OUTCOME_H
#define BINDINGS_RUN_OUTCOME_H

#include "bindings/base/runner.h"
#include "bindings/task/task.h"

void outcome_decide_error(lua_State *L, runner *self, int first, int status);

/* The task's code has ended with `status`. Sets the verdict, and follows an error with its
 * traceback. */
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

/* Its cleanups have run too. A cancellation until now still overturns a success. */
void outcome_settle(lua_State *L, runner *self, int first);

/* Ends, with kind `memory`, an admitted task for which no runner could be made. */
void outcome_fail_unstarted(runtime *rt, task *admitted);

/* Lets the error at `index` hold back the running task's key or queue, and lower an adaptive
 * limit, as far as it asks for that. */
void outcome_apply_hints(lua_State *L, int index);

#endif
