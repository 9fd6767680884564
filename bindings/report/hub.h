/* Gives scripts/weir/observe/hub.lua its turns. That runs between tasks and on the real clock, so
 * it neither keeps a run alive, nor hides a deadlock, nor holds up virtual time. */
#ifndef BINDINGS_REPORT_HUB_H
#define BINDINGS_REPORT_HUB_H

#include "bindings/base/runtime.h"

/* Starts what the command's options ask for. May raise. */
void hub_open(lua_State *L, bool has_progress);

/* Between batches: delivers events, serves the dashboard and ticks, as each is due. Never
 * raises. */
void hub_housekeeping(runtime *rt);

/* Call after the last task. Delivers the last events, and has the observers write their output. */
void hub_finish(runtime *rt);

/* Call last, when all output has been written and so the exit status is known. */
void hub_exit(runtime *rt, int status);

/* Adds the functions for observers to the table on top, which is weir.core. */
void hub_register(lua_State *L);

#endif
