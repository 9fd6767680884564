/* What the two halves of the codec agree on. Stores hold these numbers, so they never change. */
#ifndef CODEC_FORMAT_H
#define CODEC_FORMAT_H

#include <lua.h>
#include <stdbool.h>

enum { MAX_NESTING = 200 };

typedef enum tag {
  TAG_NIL,
  TAG_FALSE,
  TAG_TRUE,
  TAG_INTEGER,
  TAG_FLOAT,
  TAG_STRING,
  TAG_TABLE,
  TAG_END,
  /* The tags between are those of marks, which scripts/weir/support/marks.lua assigns. */
  TAG_NAMED = 13, /* a table whose mark has no tag, and is written by name */
} tag;

/* Replaces the name or the tag on top of the stack by its mark, a table that marks.lua describes.
 * Returns false, with the key popped, if there is no such mark. */
static inline bool find_mark(lua_State *L, bool is_reading) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, "weir.marks") == LUA_TNIL) {
    lua_pop(L, 2);
    return false;
  }
  lua_insert(L, -2);
  lua_pushvalue(L, -1);
  if (lua_rawget(L, -3) != LUA_TNIL) {
    lua_replace(L, -3);
    lua_pop(L, 1);
    return true;
  }
  lua_pop(L, 1);
  lua_pushboolean(L, is_reading);
  lua_call(L, 2, 1);
  if (lua_istable(L, -1)) return true;
  lua_pop(L, 1);
  return false;
}

/* Whether the mark on top of the stack has a true value in this field. */
static inline bool mark_has(lua_State *L, const char *field) {
  lua_getfield(L, -1, field);
  bool has = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return has;
}

#endif
