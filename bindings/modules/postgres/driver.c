/* scripts/types/postgres_driver.lua describes what it offers. */
#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "background.h"
#include "connection.h"
#include "values.h"

static int free_text(lua_State *L) {
  PQfreemem(*(void **)lua_touserdata(L, 1));
  return 0;
}

static int check_url(lua_State *L) {
  const char *url = luaL_checkstring(L, 1);
  char **problem = push_box(L, free_text);
  PQconninfoOption *options = PQconninfoParse(url, problem);
  if (!options && !*problem) return raise_out_of_memory(L);
  PQconninfoFree(options);
  lua_pushstring(L, *problem);
  return 1;
}

static int settle(lua_State *L) {
  (void)L;
  background_settle();
  return 0;
}

WEIR_API int luaopen_weir_driver_postgres(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"connection", connection_new},
      {"check_url", check_url},
      {"array", values_array},
      {NULL, NULL},
  };
  /* Finalizers run newest first, so this one follows those of all connections. */
  push_box(L, settle);
  luaL_ref(L, LUA_REGISTRYINDEX);
  luaL_newlib(L, functions);
  return 1;
}
