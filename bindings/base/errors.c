#include "errors.h"

#include <string.h>

#include "bindings/text/script_line.h"
#include "masked.h"
#include "runner.h"

void weir_push_error(lua_State *L, const char *kind, const char *format, ...) {
  stack_reserve(L, 4);
  lua_createtable(L, 0, 2);
  lua_pushstring(L, kind);
  lua_setfield(L, -2, "kind");
  va_list arguments;
  va_start(arguments, format);
  lua_pushvfstring(L, format, arguments);
  va_end(arguments);
  masked_replace(L);
  lua_setfield(L, -2, "message");
  shared_push(L, ERROR_METATABLE);
  lua_setmetatable(L, -2);
}

int weir_misuse(lua_State *L, const char *format, ...) {
  stack_reserve(L, 4);
  label place = {0};
  const runner *self = runtime_of(L)->current;
  bool found = script_add_line(&place, L) || (self && script_add_line(&place, self->thread));
  if (found) label_add(&place, ": ");
  lua_pushstring(L, place.text);
  va_list arguments;
  va_start(arguments, format);
  lua_pushvfstring(L, format, arguments);
  va_end(arguments);
  masked_replace(L);
  lua_concat(L, 2);
  return lua_error(L);
}

bool error_is_drain(lua_State *L, int index) {
  return shared_is_metatable_of(L, DRAIN_ERROR_METATABLE, index);
}

bool error_is(lua_State *L, int index, const char *kind) {
  if (!shared_is_metatable_of(L, ERROR_METATABLE, index) && !error_is_drain(L, index)) return false;
  if (!kind) return true;
  /* "kind" is interned for good by the memory error, so this does not allocate. */
  bool same = lua_getfield(L, index, "kind") == LUA_TSTRING && !strcmp(lua_tostring(L, -1), kind);
  lua_pop(L, 1);
  return same;
}

void error_push_reason(lua_State *L, weir_reason reason) {
  switch (reason) {
    case WEIR_REASON_DRAINED:
      weir_push_error(L, "cancelled", "cancelled: weir is stopping");
      shared_push(L, DRAIN_ERROR_METATABLE);
      lua_setmetatable(L, -2);
      break;
    case WEIR_REASON_DEADLINE: weir_push_error(L, "deadline", "the deadline has passed"); break;
    case WEIR_REASON_NO_MEMORY:
      weir_push_error(L, "memory",
                      "not enough memory, and this task held the most; --memory sets the cap");
      break;
    default: weir_push_error(L, "cancelled", "cancelled"); break;
  }
}

static int describe(lua_State *L) {
  bool has_text = lua_isstring(L, 1) || luaL_getmetafield(L, 1, "__tostring") != LUA_TNIL;
  if (has_text || !lua_istable(L, 1)) {
    luaL_tolstring(L, 1, NULL);
  } else if (lua_getfield(L, 1, "message") != LUA_TSTRING) {
    label fields = {0};
    label_add_value(&fields, L, 1);
    lua_pushstring(L, fields.text);
  }
  return 1;
}

const char *error_push_text(lua_State *L, int index) {
  lua_pushvalue(L, index);
  if (error_is(L, -1, NULL)) {
    lua_getfield(L, -1, "message");
    lua_remove(L, -2);
  }
  if (lua_type(L, -1) == LUA_TSTRING) return lua_tostring(L, -1);
  if (!runtime_try(L, describe, 1, 1)) lua_pushliteral(L, "an error that cannot be shown");
  return lua_tostring(L, -1);
}

static int error_tostring(lua_State *L) {
  lua_getfield(L, 1, "message");
  luaL_tolstring(L, -1, NULL);
  return 1;
}

static int error_concat(lua_State *L) {
  luaL_tolstring(L, 1, NULL);
  luaL_tolstring(L, 2, NULL);
  lua_concat(L, 2);
  return 1;
}

void errors_open(lua_State *L) {
  static const luaL_Reg metamethods[] = {
      {"__tostring", error_tostring},
      {"__concat", error_concat},
      {NULL, NULL},
  };
  for (shared_value which = ERROR_METATABLE; which <= DRAIN_ERROR_METATABLE; which++) {
    luaL_newlib(L, metamethods);
    lua_pushliteral(L, "weir.error");
    lua_setfield(L, -2, "__name");
    shared_set(L, which);
  }
}
