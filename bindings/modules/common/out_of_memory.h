/* How a driver reports that malloc has failed. */
#ifndef MODULES_OUT_OF_MEMORY_H
#define MODULES_OUT_OF_MEMORY_H

#include <lua.h>

/* Raises Lua's own memory error, which lua_error knows by this very string. */
static inline int raise_out_of_memory(lua_State *L) {
  lua_pushliteral(L, "not enough memory");
  return lua_error(L);
}

#endif
