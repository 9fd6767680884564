/* The exit status of a run, and the calls with which Lua ends the run or makes it fail. */
#ifndef BINDINGS_PROGRAM_EXIT_H
#define BINDINGS_PROGRAM_EXIT_H

#include "bindings/base/runtime.h"

/* The run's exit status. Call it once every task has finished. */
int exit_status_of(const runtime *rt);

/* os.exit([code]): cancels every task, and ends the run with that status. */
int exit_from_script(lua_State *L);

/* weir.stop(): drains the run. */
int exit_stop(lua_State *L);

/* weir.stopping() */
int exit_is_stopping(lua_State *L);

/* core.count_failure(), for one that no task has, even in a finalizer after the last task. */
int exit_count_failure(lua_State *L);

/* core.note_loss() */
int exit_note_loss(lua_State *L);

/* core.has_unseen() */
int exit_has_unseen(lua_State *L);

#endif
