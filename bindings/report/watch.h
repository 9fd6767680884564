/* Turns what the engine reports into totals and events. */
#ifndef BINDINGS_REPORT_WATCH_H
#define BINDINGS_REPORT_WATCH_H

#include <lua.h>

#include "engine/loop.h"

/* core.start_metering(): from now on the loop is watched. */
int watch_start(lua_State *L);

/* For weir_host. */
void watch_task(weir_task *subject, weir_event what, weir_outcome outcome);
void watch_queue(weir_queue *core);

/* Only while the loop is watched. An error of the running task and its traceback are at `error`
 * and after it. */
void watch_retry(lua_State *L, int error, int64_t pause_ns, bool whole);
void watch_secondary_failure(lua_State *L, int error);

/* Has snapshots show the new queue on top while it is idle too, until another takes its name. */
void watch_remember(lua_State *L);

#endif
