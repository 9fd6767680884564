/* Userdata with methods or a finalizer. */
#ifndef MODULES_OBJECT_H
#define MODULES_OBJECT_H

#include <lauxlib.h>

/* Gives the value on top these methods and metamethods. The list is static, since its address
 * names the metatable. */
static inline void set_methods(lua_State *L, const luaL_Reg *methods) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, methods) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newtable(L);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, methods);
  }
  lua_setmetatable(L, -2);
}

/* Pushes a null pointer that has a finalizer: the owner of something not yet acquired. */
static inline void *push_box(lua_State *L, lua_CFunction collect) {
  void **box = lua_newuserdatauv(L, sizeof *box, 0);
  *box = NULL;
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, collect);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  return box;
}

#endif
