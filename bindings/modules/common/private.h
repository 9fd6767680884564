/* How a driver reaches those of weir's own modules that scripts cannot require. */
#ifndef MODULES_PRIVATE_H
#define MODULES_PRIVATE_H

#include <lua.h>

/* In the registry. */
#define PRIVATE_REQUIRE "weir.require"

/* In the registry, if weir has raised its soft limit on descriptors: the one that children get. */
#define PRIVATE_CHILD_DESCRIPTORS "weir.child_descriptors"

static inline void push_private(lua_State *L, const char *module, const char *field) {
  lua_getfield(L, LUA_REGISTRYINDEX, PRIVATE_REQUIRE);
  lua_pushstring(L, module);
  lua_call(L, 1, 1);
  lua_getfield(L, -1, field);
  lua_remove(L, -2);
}

#endif
