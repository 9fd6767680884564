/* How this driver reaches weir's private Lua. It starts whole runtimes, for the stores too, so it
 * is part of weir itself. No other driver may do this. */
#ifndef THREADS_PRIVATE_H
#define THREADS_PRIVATE_H

#include <lua.h>

/* Pushes a field of one of weir's own modules. The runtime keeps their `require` in the registry.
 */
static inline void push_private(lua_State *L, const char *module, const char *field) {
  lua_getfield(L, LUA_REGISTRYINDEX, "weir.require");
  lua_pushstring(L, module);
  lua_call(L, 1, 1);
  lua_getfield(L, -1, field);
  lua_remove(L, -2);
}

#endif
