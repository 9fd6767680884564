#include "runtime.h"

#include "no_memory.h"

void stack_reserve(lua_State *L, int count) {
  const weir_budget *budget = &runtime_of(L)->loop.budget;
  unsigned refusals = budget->refusals;
  if (lua_checkstack(L, count)) return;
  if (budget->refusals != refusals) memory_raise(L);
  luaL_error(L, "stack overflow (too many calls, arguments or results)");
}

bool shared_is_metatable_of(lua_State *L, shared_value which, int index) {
  if (!lua_getmetatable(L, index)) return false;
  bool same = lua_topointer(L, -1) == runtime_of(L)->shared_addresses[which];
  lua_pop(L, 1);
  return same;
}

WEIR_OUT_OF_LINE bool runtime_try(lua_State *L, lua_CFunction function, int arguments,
                                  int results) {
  weir_budget *budget = &runtime_of(L)->loop.budget;
  lua_pushcfunction(L, function);
  lua_insert(L, -arguments - 1);
  weir_budget_open_reserve(budget);
  int status = lua_pcall(L, arguments, results, 0);
  weir_budget_close_reserve(budget);
  if (status != LUA_OK) lua_pop(L, 1);
  return status == LUA_OK;
}

int return_all(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  return lua_gettop(L);
}
