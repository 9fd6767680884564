/* The C half of graph nodes with files. scripts/types/stamp_driver.lua describes what it offers. */
#include <lauxlib.h>
#include <sodium.h>

#include "locks.h"
#include "stamps.h"
#include "weir.h"

WEIR_API int luaopen_weir_driver_stamp(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"stat", stamps_stat}, {"read", stamps_read}, {"locks", locks_open}, {NULL, NULL}};
  if (sodium_init() < 0) return luaL_error(L, "cannot start libsodium");
  luaL_newlib(L, functions);
  return 1;
}
