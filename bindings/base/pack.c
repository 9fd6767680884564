#include "pack.h"

#include "runtime.h"

/* Slot 1 of a packed table is the count, since the values may be nil. */
WEIR_OUT_OF_LINE void pack_values(lua_State *L, int count) {
  lua_createtable(L, count + 1, 0);
  lua_insert(L, -count - 1);
  for (int i = count; i > 0; i--) lua_rawseti(L, -i - 1, i + 1);
  lua_pushinteger(L, count);
  lua_rawseti(L, -2, 1);
}

int unpack_values(lua_State *L) {
  int table = lua_gettop(L);
  lua_rawgeti(L, table, 1);
  int count = (int)lua_tointeger(L, -1);
  lua_pop(L, 1);
  stack_reserve(L, count + LUA_MINSTACK);
  for (int i = 1; i <= count; i++) lua_rawgeti(L, table, i + 1);
  lua_remove(L, table);
  return count;
}
