/* For the drivers: an errno as Lua gets it. */
#ifndef MODULES_ERROR_CODE_H
#define MODULES_ERROR_CODE_H

#include <errno.h>
#include <lua.h>
#include <string.h>
#include <uv.h>

/* Pushes the name of the errno, such as "ENOENT", and then its text. */
static inline void push_error_code(lua_State *L, int error) {
  char name[64];
  switch (error) { /* older versions of libuv do not know these */
    case ENOEXEC: lua_pushliteral(L, "ENOEXEC"); break;
    case EDQUOT: lua_pushliteral(L, "EDQUOT"); break;
    case ESTALE: lua_pushliteral(L, "ESTALE"); break;
    default: lua_pushstring(L, uv_err_name_r(-error, name, sizeof name)); break;
  }
  lua_pushstring(L, strerror(error));
}

#endif
