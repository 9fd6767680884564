#include "masked.h"

#include <lauxlib.h>
#include <stdint.h>

#include "bindings/text/label.h"
#include "bindings/text/mask.h"
#include "bindings/text/secret_names.h"
#include "bindings/text/secrets.h"
#include "runtime.h"

enum { PIECE_SIZE = 1024 };

/* Pushes at most `max` bytes. */
static void push_masked(lua_State *L, const char *text, size_t length, size_t max) {
  masker source = {.text = text, .length = length};
  luaL_Buffer result;
  luaL_buffinit(L, &result);
  for (size_t count = 1; count > 0; max -= count) {
    size_t size = max < PIECE_SIZE ? max : PIECE_SIZE;
    count = mask_read(&source, luaL_prepbuffsize(&result, size), size);
    luaL_addsize(&result, count);
  }
  luaL_pushresult(&result);
}

void masked_replace(lua_State *L) {
  masker probe = {0};
  probe.text = lua_tolstring(L, -1, &probe.length);
  char piece[PIECE_SIZE];
  while (!probe.has_masked && mask_read(&probe, piece, sizeof piece) > 0) continue;
  if (!probe.has_masked) return;
  stack_reserve(L, 4);
  push_masked(L, probe.text, probe.length, SIZE_MAX);
  lua_remove(L, -2);
}

int masked_declare(lua_State *L) {
  lua_settop(L, 1);
  if (lua_isnil(L, 1)) return 1;
  /* weir_bad_value would show the value. */
  if (lua_type(L, 1) != LUA_TSTRING) {
    return weir_misuse(L, "bad secret: expected a string, got a %s value", luaL_typename(L, 1));
  }
  if (secrets_add(lua_tostring(L, 1), lua_rawlen(L, 1))) return 1;
  weir_push_error(L, "memory", "not enough memory for another secret; all may take up to %d MiB",
                  (int)SECRETS_MAX_MIB);
  return lua_error(L);
}

/* (text [, most]) */
static int support_mask(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  if (lua_isnoneornil(L, 2)) {
    lua_settop(L, 1);
    masked_replace(L);
  } else {
    push_masked(L, text, length, (size_t)luaL_checkinteger(L, 2));
  }
  return 1;
}

static int support_is_secret_name(lua_State *L) {
  bool is_string = lua_type(L, 1) == LUA_TSTRING;
  lua_pushboolean(L, is_string && secret_name(lua_tostring(L, 1), lua_rawlen(L, 1)));
  return 1;
}

static int support_is_secret_option(lua_State *L) {
  lua_pushboolean(L, label_is_secret_option(L, 1));
  return 1;
}

void masked_add_functions(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"mask", support_mask},
      {"is_secret_name", support_is_secret_name},
      {"is_secret_option", support_is_secret_option},
      {NULL, NULL},
  };
  luaL_setfuncs(L, functions, 0);
}
