/* Raising the error that Lua itself raises when an allocation fails. */
#ifndef BINDINGS_BASE_NO_MEMORY_H
#define BINDINGS_BASE_NO_MEMORY_H

#include <lua.h>

/* Raises Lua's own memory error. */
static inline int memory_raise(lua_State *L) {
  lua_pushliteral(L, "not enough memory"); /* lua_error knows this very string */
  return lua_error(L);
}

#endif
