#include "facade.h"

#include "bindings/base/runtime.h"

/* The arguments of facade_new, and its work. */
enum { CLASS = 1, WHAT, NAMES, METATABLE };

/* (handle, ...) The upvalues are the metatable, what it is of, and the method. */
static int forward(lua_State *L) {
  if (!lua_getmetatable(L, 1) || !lua_rawequal(L, -1, lua_upvalueindex(1))) {
    lua_settop(L, 1);
    const char *what = lua_tostring(L, lua_upvalueindex(2));
    return weir_bad_value(L, 1, "self", lua_pushfstring(L, "%s (call its methods with ':')", what));
  }
  lua_pop(L, 1);
  lua_getiuservalue(L, 1, 1);
  lua_replace(L, 1);
  lua_pushvalue(L, lua_upvalueindex(3));
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

/* Adds the class's method of this name, if it has one, to the table on top. */
static void add_method(lua_State *L, const char *name) {
  lua_pushvalue(L, METATABLE);
  lua_pushvalue(L, WHAT);
  bool exists = lua_getfield(L, CLASS, name) != LUA_TNIL;
  lua_pushcclosure(L, forward, 3);
  if (exists) {
    lua_setfield(L, -2, name);
  } else {
    lua_pop(L, 1);
  }
}

/* (object) */
static int make_handle(lua_State *L) {
  lua_newuserdatauv(L, 0, 1);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_setmetatable(L, -2);
  return 1;
}

int facade_new(lua_State *L) {
  static const char *const metamethods[] = {"__call", "__close", "__len", "__tostring"};
  lua_settop(L, NAMES);
  if (!lua_istable(L, CLASS) || lua_getfield(L, CLASS, "__name") != LUA_TSTRING) {
    weir_bad_value(L, CLASS, "class", "a table with a __name");
  }
  if (lua_type(L, WHAT) != LUA_TSTRING) weir_bad_value(L, WHAT, "description", "a string");
  if (!lua_istable(L, NAMES)) weir_bad_value(L, NAMES, "methods", "a list of names");
  lua_settop(L, NAMES);
  lua_newtable(L);
  for (size_t i = 0; i < sizeof metamethods / sizeof *metamethods; i++) {
    add_method(L, metamethods[i]);
  }
  lua_getfield(L, CLASS, "__name");
  lua_pushvalue(L, -1);
  lua_setfield(L, METATABLE, "__name");
  lua_setfield(L, METATABLE, "__metatable");

  lua_newtable(L);
  for (int i = 1; lua_rawgeti(L, NAMES, i) == LUA_TSTRING; i++) {
    const char *name = lua_tostring(L, -1);
    lua_pop(L, 1);
    add_method(L, name);
  }
  lua_pop(L, 1);
  lua_setfield(L, METATABLE, "__index");
  lua_pushcclosure(L, make_handle, 1);
  return 1;
}
