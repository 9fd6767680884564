#include "support.h"

#include <lauxlib.h>
#include <string.h>

#include "bindings/base/masked.h"
#include "bindings/base/runtime.h"
#include "facade.h"

enum { MAX_OPTIONS = 31 };

/* (value, name) */
static int support_duration(lua_State *L) {
  lua_pushnumber(L, weir_check_duration(L, 1, luaL_checkstring(L, 2)));
  return 1;
}

/* (value, name) */
static int support_size(lua_State *L) {
  lua_pushnumber(L, weir_check_size(L, 1, luaL_checkstring(L, 2)));
  return 1;
}

/* (options, names) -> the options, or an empty table */
static int support_options(lua_State *L) {
  const char *names[MAX_OPTIONS + 1] = {0};
  if (!lua_istable(L, 2) || lua_rawlen(L, 2) > MAX_OPTIONS) {
    lua_settop(L, 2);
    weir_bad_value(L, 2, "names", lua_pushfstring(L, "a list of up to %d", MAX_OPTIONS));
  }
  for (int i = 0; i < MAX_OPTIONS && lua_rawgeti(L, 2, i + 1) == LUA_TSTRING; i++) {
    names[i] = lua_tostring(L, -1);
    lua_pop(L, 1);
  }
  weir_check_options(L, 1, names);
  lua_settop(L, 1);
  if (lua_isnil(L, 1)) lua_newtable(L);
  return 1;
}

/* (message) */
static int support_misuse(lua_State *L) { return weir_misuse(L, "%s", luaL_checkstring(L, 1)); }

/* (value, name, expected) */
static int support_bad(lua_State *L) {
  return weir_bad_value(L, 1, luaL_checkstring(L, 2), luaL_checkstring(L, 3));
}

/* (kind, message [, fields]) */
static int support_raise(lua_State *L) {
  lua_settop(L, 3);
  weir_push_error(L, luaL_checkstring(L, 1), "%s", luaL_checkstring(L, 2));
  if (lua_istable(L, 3)) {
    for (lua_pushnil(L); lua_next(L, 3);) {
      lua_pushvalue(L, -2);
      lua_insert(L, -2);
      lua_rawset(L, 4);
    }
  }
  return lua_error(L);
}

/* (value [, name]) */
static int support_path(lua_State *L) {
  size_t length = 0;
  const char *path = lua_type(L, 1) == LUA_TSTRING ? lua_tolstring(L, 1, &length) : "";
  if (length == 0 || strlen(path) != length) {
    weir_bad_value(L, 1, luaL_optstring(L, 2, "path"), "a file name");
  }
  lua_settop(L, 1);
  return 1;
}

/* (value, name) -> the value */
static int support_flag(lua_State *L) {
  lua_settop(L, 2);
  if (!lua_isnil(L, 1) && !lua_isboolean(L, 1)) {
    weir_bad_value(L, 1, luaL_checkstring(L, 2), "true or false");
  }
  lua_settop(L, 1);
  return 1;
}

static int support_is_callable(lua_State *L) {
  lua_pushboolean(L, lua_isfunction(L, 1) || luaL_getmetafield(L, 1, "__call") != LUA_TNIL);
  return 1;
}

static int support_defer(lua_State *L) {
  lua_settop(L, 1);
  if (!lua_isfunction(L, 1) && luaL_getmetafield(L, 1, "__close") == LUA_TNIL &&
      luaL_getmetafield(L, 1, "__call") == LUA_TNIL) {
    weir_bad_value(L, 1, "cleanup", "a function, or a value with __close");
  }
  weir_defer(L, 1);
  return 1;
}

/* The handle of a cleanup is the only userdata without a metatable that Lua code can get. */
static int support_undefer(lua_State *L) {
  if (lua_toboolean(L, 1) && (lua_type(L, 1) != LUA_TUSERDATA || lua_getmetatable(L, 1))) {
    weir_bad_value(L, 1, "handle", "one from support.defer");
  }
  weir_undefer(L, 1);
  return 0;
}

int support_open(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"duration", support_duration},
      {"size", support_size},
      {"options", support_options},
      {"misuse", support_misuse},
      {"raise", support_raise},
      {"defer", support_defer},
      {"undefer", support_undefer},
      {"bad", support_bad},
      {"path", support_path},
      {"flag", support_flag},
      {"facade", facade_new},
      {"is_callable", support_is_callable},
      {NULL, NULL},
  };
  luaL_newlib(L, functions);
  masked_add_functions(L);
  return 1;
}
