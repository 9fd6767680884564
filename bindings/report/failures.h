/* Reports failures: on stderr, or to the embedding program's handler. Nothing here raises. */
#ifndef BINDINGS_REPORT_FAILURES_H
#define BINDINGS_REPORT_FAILURES_H

#include "bindings/base/runtime.h"

/* Pops an error and its traceback, and reports them as the failure of the task with this title. */
void report_failure(lua_State *L, const char *title, uint32_t attempts);

/* Pops an error and its traceback, and reports them as the main task's. */
void report_main_failure(lua_State *L);

/* Call after the last task. Prints how many failures were left out, and whether the grace ran
 * out. */
void report_end(runtime *rt);

#endif
