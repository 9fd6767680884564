/* For the drivers. */
#ifndef MODULES_OUT_OF_MEMORY_H
#define MODULES_OUT_OF_MEMORY_H

#include <lua.h>

/* lua_error knows this very string, and raises it as Lua's own memory error. */
static inline int raise_out_of_memory(lua_State *L) {
  lua_pushliteral(L, "not enough memory");
  return lua_error(L);
}

#endif
