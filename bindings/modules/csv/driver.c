/* The C half of weir.csv. scripts/types/csv_driver.lua describes what it offers. */
#include <lauxlib.h>

#include "guard.h"
#include "parser.h"
#include "weir.h"

static int needs_guard(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  lua_pushboolean(L, guard_is_needed(text, length));
  return 1;
}

WEIR_API int luaopen_weir_driver_csv(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"parser", parser_new}, {"needs_guard", needs_guard}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
