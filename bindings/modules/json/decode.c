#include <jansson.h>

#include "../common/out_of_memory.h"
#include "json.h"

static void push_value(lua_State *L, json_t *value);

static void push_array(lua_State *L, json_t *array) {
  size_t size = json_array_size(array);
  lua_createtable(L, (int)size, 0);
  for (size_t i = 0; i < size; i++) {
    push_value(L, json_array_get(array, i));
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_pushvalue(L, ARRAY_METATABLE);
  lua_setmetatable(L, -2);
}

static void push_object(lua_State *L, json_t *object) {
  lua_createtable(L, 0, (int)json_object_size(object));
  for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
    lua_pushlstring(L, json_object_iter_key(at), json_object_iter_key_len(at));
    push_value(L, json_object_iter_value(at));
    lua_rawset(L, -3);
  }
}

static void push_value(lua_State *L, json_t *value) {
  if (!lua_checkstack(L, 4)) raise_out_of_memory(L);
  switch (json_typeof(value)) {
    case JSON_OBJECT: push_object(L, value); break;
    case JSON_ARRAY: push_array(L, value); break;
    case JSON_STRING:
      lua_pushlstring(L, json_string_value(value), json_string_length(value));
      break;
    case JSON_INTEGER: lua_pushinteger(L, json_integer_value(value)); break;
    case JSON_REAL: lua_pushnumber(L, json_real_value(value)); break;
    case JSON_NULL: lua_pushvalue(L, NULL_VALUE); break;
    default: lua_pushboolean(L, json_is_true(value)); break;
  }
}

static int convert(lua_State *L) {
  push_value(L, lua_touserdata(L, 1));
  return 1;
}

int decode_text(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  lua_pushvalue(L, NULL_VALUE);
  lua_pushvalue(L, ARRAY_METATABLE);
  lua_pushcclosure(L, convert, 2);
  json_error_t error;
  json_t *root = json_loadb(text, length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
  if (!root) {
    lua_pushnil(L);
    lua_pushstring(L, error.text);
    lua_pushinteger(L, error.line);
    lua_pushinteger(L, error.column);
    return 4;
  }
  lua_pushlightuserdata(L, root);
  int status = lua_pcall(L, 1, 1, 0);
  json_decref(root);
  return status == LUA_OK ? 1 : lua_error(L);
}
