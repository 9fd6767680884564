#include "prelude.h"

#include "bindings/base/bundled.h"
#include "bindings/base/runtime.h"

static int run_program(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

static int run_prelude(lua_State *L) {
  bundled_push_field(L, "weir.resume", "override");
  lua_pushstring(L, runtime_of(L)->settings.resume);
  lua_callk(L, 1, 0, 0, run_program);
  return run_program(L, LUA_OK, 0);
}

void prelude_attach(lua_State *L) {
  if (!runtime_of(L)->settings.resume) return;
  lua_pushvalue(L, 1);
  lua_pushcclosure(L, run_prelude, 1);
  lua_replace(L, 1);
}
