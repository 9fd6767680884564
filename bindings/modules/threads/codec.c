#include "codec.h"

#include <lauxlib.h>

#include "../common/writer.h"
#include "weir.h"

enum { DEEPEST_NESTING = 200 };

typedef enum tag { NIL, FALSE, TRUE, INTEGER, FLOAT, STRING, TABLE, END } tag;

static void put_tag(writer *out, tag which) { put(out, &(char){(char)which}, 1); }

/* Above the writer's slot lie the value, and then a key and a value for each table on the way. */
static void refuse(const writer *out, int position, const char *what) {
  enum { MOST_SHOWN = 6 };
  lua_State *L = out->L;
  int top = lua_gettop(L);
  lua_pushfstring(L, "value %d", position);
  for (int key = out->slot + 2; key < top && key < out->slot + 2 * MOST_SHOWN; key += 2) {
    lua_pushvalue(L, key);
    lua_pushfstring(L, lua_type(L, key) == LUA_TSTRING ? ".%s" : "[%s]",
                    lua_isstring(L, -1) ? lua_tostring(L, -1) : "?");
    lua_remove(L, -2);
    lua_concat(L, 2);
  }
  weir_misuse(L, "cannot copy %s to or from a thread, at %s", what, lua_tostring(L, -1));
}

static void put_value(writer *out, int index, int position, int depth) {
  lua_State *L = out->L;
  size_t length = 0;
  switch (lua_type(L, index)) {
    case LUA_TNIL: put_tag(out, NIL); break;
    case LUA_TBOOLEAN: put_tag(out, lua_toboolean(L, index) ? TRUE : FALSE); break;
    case LUA_TNUMBER:
      put_tag(out, lua_isinteger(L, index) ? INTEGER : FLOAT);
      if (lua_isinteger(L, index)) {
        put(out, &(lua_Integer){lua_tointeger(L, index)}, sizeof(lua_Integer));
      } else {
        put(out, &(lua_Number){lua_tonumber(L, index)}, sizeof(lua_Number));
      }
      break;
    case LUA_TSTRING: {
      const char *text = lua_tolstring(L, index, &length);
      put_tag(out, STRING);
      put(out, &length, sizeof length);
      put(out, text, length);
      break;
    }
    case LUA_TTABLE:
      if (depth == DEEPEST_NESTING) refuse(out, position, "a cycle, or tables over 200 deep,");
      luaL_checkstack(L, LUA_MINSTACK, NULL);
      put_tag(out, TABLE);
      for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        put_value(out, lua_gettop(L) - 1, position, depth + 1);
        put_value(out, lua_gettop(L), position, depth + 1);
      }
      put_tag(out, END);
      break;
    default:
      refuse(out, position, lua_isfunction(L, index) ? "a function" : "a userdata or coroutine");
  }
}

int codec_pack(lua_State *L) {
  int count = lua_gettop(L);
  writer out;
  writer_open(&out, L);
  for (int position = 1; position <= count; position++) {
    lua_pushvalue(L, position);
    put_value(&out, lua_gettop(L), position, 0);
    lua_pop(L, 1);
  }
  lua_pushlstring(L, out.text, out.length);
  return 1;
}

static void take(const char **at, void *into, size_t size) {
  memcpy(into, *at, size);
  *at += size;
}

static void push_value(lua_State *L, const char **at) {
  lua_Integer integer = 0;
  lua_Number number = 0;
  size_t length = 0;
  luaL_checkstack(L, 3, NULL);
  tag which = (tag) * (*at)++;
  switch (which) {
    case INTEGER:
      take(at, &integer, sizeof integer);
      lua_pushinteger(L, integer);
      break;
    case FLOAT:
      take(at, &number, sizeof number);
      lua_pushnumber(L, number);
      break;
    case STRING:
      take(at, &length, sizeof length);
      lua_pushlstring(L, *at, length);
      *at += length;
      break;
    case TABLE:
      for (lua_newtable(L); **at != END; lua_rawset(L, -3)) {
        push_value(L, at);
        push_value(L, at);
      }
      ++*at;
      break;
    case NIL: lua_pushnil(L); break;
    default: lua_pushboolean(L, which == TRUE); break;
  }
}

int codec_unpack(lua_State *L) {
  size_t length = 0;
  const char *at = luaL_checklstring(L, 1, &length);
  lua_settop(L, 1);
  for (const char *end = at + length; at < end;) push_value(L, &at);
  return lua_gettop(L) - 1;
}
