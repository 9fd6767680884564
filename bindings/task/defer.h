/* Cleanups that run when an attempt ends. See also weir_defer in weir.h. */
#ifndef BINDINGS_DEFER_H
#define BINDINGS_DEFER_H

#include "worker.h"

/* weir.defer(fn) */
int defer_add(lua_State *L);

/* Marks the present: cleanups added later are above it. Never raises. */
lua_Integer defer_mark(lua_State *L, const worker *self);

/* ([mark]) Runs the cleanups above the mark, or all: last first and shielded. An error in one is
 * a failure of its own. */
int defer_run_all(lua_State *L);

#endif
