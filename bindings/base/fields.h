/* Sets fields of the table on top. */
#ifndef BINDINGS_BASE_FIELDS_H
#define BINDINGS_BASE_FIELDS_H

#include <lua.h>

#include "engine/clock.h"

/* Sets a string, or nil for NULL. */
static inline void set_text(lua_State *L, const char *name, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, name);
}

/* Sets a boolean. */
static inline void set_flag(lua_State *L, const char *name, bool flag) {
  lua_pushboolean(L, flag);
  lua_setfield(L, -2, name);
}

/* Sets an integer. */
static inline void set_count(lua_State *L, const char *name, int64_t count) {
  lua_pushinteger(L, count);
  lua_setfield(L, -2, name);
}

/* Sets a float. */
static inline void set_number(lua_State *L, const char *name, double number) {
  lua_pushnumber(L, number);
  lua_setfield(L, -2, name);
}

/* Sets a float, in seconds, from nanoseconds. */
static inline void set_seconds(lua_State *L, const char *name, double ns) {
  set_number(L, name, ns / WEIR_SECOND);
}

#endif
