/* Keeps any number of Lua values, nil among them, in one table. */
#ifndef BINDINGS_BASE_PACK_H
#define BINDINGS_BASE_PACK_H

#include <lua.h>

/* Replace the top `count` values with one table; and that table with its values, giving the count.
 */
void pack_values(lua_State *L, int count);

int unpack_values(lua_State *L);

#endif
