/* scripts/types/json_driver.lua describes what it offers. */
#include "json.h"

static int null_tostring(lua_State *L) {
  lua_pushliteral(L, "null");
  return 1;
}

/* Stored values refer to a metatable by this name. */
static void push_metatable(lua_State *L, const char *name) {
  lua_createtable(L, 0, 2);
  lua_pushstring(L, name);
  lua_setfield(L, -2, "__name");
}

static void push_null(lua_State *L) {
  lua_newuserdatauv(L, 0, 0);
  push_metatable(L, "weir.json.null");
  lua_pushcfunction(L, null_tostring);
  lua_setfield(L, -2, "__tostring");
  lua_setmetatable(L, -2);
}

WEIR_API int luaopen_weir_driver_json(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"decode", decode_text}, {"encode", encode_value}, {NULL, NULL}};
  lua_newtable(L);
  push_null(L);
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "null");
  push_metatable(L, "weir.json.array");
  lua_pushvalue(L, -1);
  lua_setfield(L, -4, "array_metatable");
  luaL_setfuncs(L, functions, 2);
  return 1;
}
