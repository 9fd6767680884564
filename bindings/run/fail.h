/* Turns an error into a failure, and counts it against the task's queue and the run. */
#ifndef BINDINGS_RUN_FAIL_H
#define BINDINGS_RUN_FAIL_H

#include <lua.h>

/* Both pop an error and its traceback, and never raise. The first makes it the failure of a task;
 * the second a failure of its own, in `what` the running task. */
void failure_record(lua_State *L, int handle);

void failure_record_secondary(lua_State *L, const char *what);

#endif
