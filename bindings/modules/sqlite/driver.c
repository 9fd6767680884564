/* scripts/types/sqlite_driver.lua describes what it offers. */
#include <lauxlib.h>

#include "connection.h"
#include "journal.h"
#include "weir.h"

WEIR_API int luaopen_weir_driver_sqlite(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"connect", connection_open}, {"journal", journal_open}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
