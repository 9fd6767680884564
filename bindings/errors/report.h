/* How failures look on stderr. Both pop an error and its traceback, and never raise. */
#ifndef BINDINGS_REPORT_H
#define BINDINGS_REPORT_H

#include "bindings/runtime/runtime.h"

void report_failure(lua_State *L, const char *title, uint32_t attempts);
void report_main_failure(lua_State *L);

#endif
