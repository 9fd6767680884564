/* `weir.core`: the mechanisms that weir's own Lua composes, and that scripts do not see.
 * scripts/types/core.lua describes each function. */
#ifndef BINDINGS_PROGRAM_CORE_H
#define BINDINGS_PROGRAM_CORE_H

#include <lua.h>

/* Pushes the `weir.core` table. */
int core_open(lua_State *L);

/* Returns the value of weir.cores. */
int core_count_cores(lua_State *L);

#endif
