/* How failures look on stderr. Nothing here raises. */
#ifndef BINDINGS_REPORT_FAILURES_H
#define BINDINGS_REPORT_FAILURES_H

#include "bindings/base/runtime.h"

/* Both pop an error and its traceback. */
void report_failure(lua_State *L, const char *title, uint32_t attempts);
void report_main_failure(lua_State *L);

/* What is left to say after the last task. */
void report_end(runtime *rt);

#endif
