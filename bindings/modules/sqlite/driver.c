/* scripts/types/sqlite_driver.lua describes what it offers. */
#include <lauxlib.h>

#include "connection.h"
#include "index.h"
#include "journal.h"
#include "session.h"
#include "weir.h"

static int hash(lua_State *L) {
  static const unsigned char key[IDENTITY_SIZE];
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  lua_pushinteger(L, database_checksum(key, text, length));
  return 1;
}

WEIR_API int luaopen_weir_driver_sqlite(lua_State *L) {
  static const luaL_Reg functions[] = {{"connect", connection_open},
                                       {"journal", journal_open},
                                       {"session", session_new},
                                       {"hash", hash},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
