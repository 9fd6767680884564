/* Keeps any number of Lua values, nil among them, in one table. */
#ifndef BINDINGS_BASE_PACK_H
#define BINDINGS_BASE_PACK_H

#include <lua.h>

/* Replaces the top `count` values with one table. May raise. */
void pack_values(lua_State *L, int count);

/* Replaces the table of pack_values on top with its values, and returns their number. May raise. */
int unpack_values(lua_State *L);

#endif
