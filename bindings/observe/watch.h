/* Turns what the engine reports into totals and events, and gives scripts/weir/observe/hub.lua its
 * turns. That runs between tasks and on the real clock, so it neither keeps a run alive, nor hides
 * a deadlock, nor holds up virtual time. */
#ifndef BINDINGS_WATCH_H
#define BINDINGS_WATCH_H

#include "bindings/runtime/runtime.h"

/* Starts what the command's options ask for. May raise. */
void watch_open(lua_State *L, bool has_progress);

void watch_tend(runtime *rt);

/* After the last task. */
void watch_finish(runtime *rt);

/* As runtime_try on the main state, outside any task even if one is running. */
bool watch_call(runtime *rt, lua_CFunction function, int arguments);

/* For weir_host. */
void watch_task(weir_task *subject, weir_event what, weir_outcome outcome);
void watch_queue(weir_queue *core);

/* Only while the loop is watched. An error of the running task and its traceback are at `error`
 * and after it. */
void watch_retry(lua_State *L, int error, int64_t pause_ns, bool whole);
void watch_side_failure(lua_State *L, int error);

/* Has snapshots show the new queue on top while it is idle too, until another takes its name. */
void watch_remember(lua_State *L);

/* Adds its functions to the table on top, which is weir.core. */
void watch_register(lua_State *L);

#endif
