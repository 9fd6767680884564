/* Turns an error into a failure, and counts it against the task's queue and the run. */
#ifndef BINDINGS_RUN_FAIL_H
#define BINDINGS_RUN_FAIL_H

#include <lua.h>

/* Pops an error and its traceback, and stores them as the failure of the task at `handle`. Never
 * raises. */
void failure_record(lua_State *L, int handle);

/* Pops an error and its traceback, and counts them as a failure that does not change the running
 * task's outcome. `what` begins its title, as in "a cleanup of". Never raises. */
void failure_record_secondary(lua_State *L, const char *what);

#endif
