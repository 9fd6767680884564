#include "class.h"

#include "weir.h"

void class_push_metatable(lua_State *L, const object_class *class, const luaL_Reg *methods,
                          const luaL_Reg *metamethods) {
  /* With few collisions, the lookups that each call of a method makes are short. */
  enum { SLOTS = 16 };
  lua_createtable(L, 0, SLOTS);
  lua_createtable(L, 0, SLOTS);
  luaL_setfuncs(L, methods, 0);
  lua_setfield(L, -2, "__index");
  if (metamethods) luaL_setfuncs(L, metamethods, 0);
  lua_pushstring(L, class->name);
  lua_setfield(L, -2, "__name");
  lua_pushstring(L, class->name);
  lua_setfield(L, -2, "__metatable");
}

int class_refuse(lua_State *L, const object_class *class) {
  lua_settop(L, 1);
  return weir_bad_value(L, 1, "self",
                        lua_pushfstring(L, "%s (call its methods with ':')", class->what));
}
