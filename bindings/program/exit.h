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

/* weir.stopping() -> whether the run is draining */
int exit_is_stopping(lua_State *L);

/* core.report_failure(message): reports a failure that no task has, which gives status 1. A
 * finalizer may call it after the last task. */
int exit_report_failure(lua_State *L);

/* core.count_thread_failure(): counts a failure that a pool's thread has printed itself. */
int exit_count_thread_failure(lua_State *L);

/* core.report_loss(message): reports lost output, which turns even os.exit(0) into status 1. */
int exit_report_loss(lua_State *L);

/* core.has_unseen() -> whether any failure is unseen */
int exit_has_unseen(lua_State *L);

#endif
