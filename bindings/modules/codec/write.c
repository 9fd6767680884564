#include <stdint.h>
#include <stdlib.h>

#include "../common/out_of_memory.h"
#include "codec.h"
#include "format.h"

enum { MAX_STORED_SIZE = 256 << 20 };

/* The way from a value to the part of it that is at hand. */
typedef struct step {
  const struct step *before;
  const void *table;    /* NULL for the first */
  int key;              /* its stack index, or 0 */
  lua_Integer position; /* if there is no key */
  int depth;
} step;

typedef struct encoder {
  writer *out;
  codec_purpose purpose;
  const char *noun;
} encoder;

static void push_step(lua_State *L, const step *at) {
  if (!at->key) {
    lua_pushfstring(L, "[%I]", at->position);
  } else if (lua_isstring(L, at->key)) {
    lua_pushvalue(L, at->key); /* a number would be changed in its place */
    lua_pushfstring(L, lua_type(L, at->key) == LUA_TSTRING ? ".%s" : "[%s]", lua_tostring(L, -1));
    lua_remove(L, -2);
  } else {
    lua_pushfstring(L, "[a %s]", luaL_typename(L, at->key));
  }
}

static void refuse(const encoder *self, const step *at, const char *what) {
  enum { MAX_DEPTH_SHOWN = 12 };
  lua_State *L = self->out->L;
  lua_pushstring(L, at->depth > MAX_DEPTH_SHOWN ? "..." : "");
  for (; at->before; at = at->before) {
    if (at->depth > MAX_DEPTH_SHOWN) continue;
    push_step(L, at);
    lua_insert(L, -2);
    lua_concat(L, 2);
  }
  weir_misuse(L,
              self->purpose == CODEC_COPY ? "cannot copy %s to or from a thread, at %s %I%s"
                                          : "cannot store %s, at %s %I%s",
              what, self->noun, at->position, lua_tostring(L, -1));
}

static void put_byte(writer *out, int which) {
  if (out->length < out->capacity) {
    out->text[out->length++] = (char)which;
  } else {
    put(out, &(char){(char)which}, 1);
  }
}

static void put_count(writer *out, uint64_t count) {
  for (; count >= 0x80; count >>= 7) put_byte(out, (int)(count & 0x7F) | 0x80);
  put_byte(out, (int)count);
}

static void put_number(writer *out, int index) {
  uint64_t bits = 0;
  if (lua_isinteger(out->L, index)) {
    bits = (uint64_t)lua_tointeger(out->L, index);
    put_byte(out, TAG_INTEGER);
    put_count(out, bits << 1 ^ -(bits >> 63));
    return;
  }
  memcpy(&bits, &(double){lua_tonumber(out->L, index)}, sizeof bits);
  put_byte(out, TAG_FLOAT);
  for (int shift = 0; shift < 64; shift += 8) put_byte(out, (int)(bits >> shift & 0xFF));
}

static void put_string(writer *out, const char *text, size_t length) {
  put_count(out, length);
  put(out, text, length);
}

/* Pushes the `__name` of the value's metatable and then its mark. If it has no mark, or one for the
 * other kind of value, pushes nothing and returns false. */
static bool push_mark(lua_State *L, int index) {
  int top = lua_gettop(L);
  if (luaL_getmetafield(L, index, "__name") == LUA_TSTRING) {
    lua_pushvalue(L, -1);
    if (find_mark(L, false) && mark_has(L, "is_constant") != lua_istable(L, index)) return true;
  }
  lua_settop(L, top);
  return false;
}

/* Pops what push_mark has pushed, and writes the mark. */
static void put_mark(writer *out) {
  lua_State *L = out->L;
  if (lua_getfield(L, -1, "tag") == LUA_TNUMBER) {
    put_byte(out, (int)lua_tointeger(L, -1));
  } else {
    put_byte(out, TAG_NAMED);
    put_string(out, lua_tostring(L, -3), lua_rawlen(L, -3));
  }
  lua_pop(L, 3);
}

/* Identities that are stored already leave out the marks that have tags, except where the contents
 * alone would be ambiguous, as for `[]`. The mark is on top of the stack. */
static bool is_part_of_identity(lua_State *L, lua_Integer listed) {
  return !mark_has(L, "tag") || (listed == 0 && mark_has(L, "identifies_empty"));
}

static void put_table_tag(const encoder *self, int table, lua_Integer listed, const step *at) {
  lua_State *L = self->out->L;
  int top = lua_gettop(L);
  if (push_mark(L, table)) {
    if (self->purpose != CODEC_IDENTITY || is_part_of_identity(L, listed)) {
      put_mark(self->out);
      return;
    }
  } else if (self->purpose != CODEC_COPY && lua_getmetatable(L, table)) {
    refuse(self, at, "a table with a metatable");
  }
  lua_settop(L, top);
  put_byte(self->out, TAG_TABLE);
}

typedef struct span {
  const char *bytes;
  size_t length;
} span;

static int compare_spans(const void *left, const void *right) {
  const span *a = left;
  const span *b = right;
  int order = memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length);
  return order ? order : (a->length > b->length) - (a->length < b->length);
}

/* Sorts the pairs that lie from `start` to the end. Each has its length after it, which goes. */
static void sort_pairs(writer *out, size_t start, size_t count) {
  size_t size = out->length - start;
  span *pairs = lua_newuserdatauv(out->L, count * sizeof *pairs + size, 0);
  const char *end = (char *)memcpy(pairs + count, out->text + start, size) + size;
  for (span *pair = pairs; pair < pairs + count; pair++) {
    end -= sizeof pair->length;
    memcpy(&pair->length, end, sizeof pair->length);
    pair->bytes = end -= pair->length;
  }
  qsort(pairs, count, sizeof *pairs, compare_spans);
  out->length = start;
  for (size_t i = 0; i < count; i++) put(out, pairs[i].bytes, pairs[i].length);
  lua_pop(out->L, 1);
}

static void put_value(const encoder *self, int index, const step *at);

static void put_pairs(const encoder *self, int table, lua_Integer listed, step *inner) {
  writer *out = self->out;
  lua_State *L = out->L;
  size_t start = out->length;
  size_t count = 0;
  inner->key = lua_gettop(L) + 1;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    lua_Integer position = lua_isinteger(L, inner->key) ? lua_tointeger(L, inner->key) : 0;
    if (position > 0 && position <= listed) continue;
    size_t began = out->length;
    put_value(self, inner->key, inner);
    put_value(self, inner->key + 1, inner);
    if (self->purpose != CODEC_IDENTITY) continue;
    put(out, &(size_t){out->length - began}, sizeof(size_t));
    count++;
  }
  if (count > 0) sort_pairs(out, start, count);
  put_byte(out, TAG_END);
}

static void put_table(const encoder *self, int table, const step *at) {
  lua_State *L = self->out->L;
  step inner = {.before = at, .table = lua_topointer(L, table), .depth = at->depth + 1};
  if (!lua_checkstack(L, LUA_MINSTACK)) raise_out_of_memory(L);
  for (const step *outer = at; outer; outer = outer->before) {
    if (outer->table == inner.table) refuse(self, at, "a table that contains itself (a cycle)");
  }
  if (inner.depth > MAX_NESTING) refuse(self, at, "tables nested over 200 deep");
  /* Count the list's entries, since its length may be any of its borders. */
  lua_Integer listed = 0;
  for (; lua_rawgeti(L, table, listed + 1) != LUA_TNIL; lua_pop(L, 1)) listed++;
  lua_pop(L, 1);
  put_table_tag(self, table, listed, at);
  put_count(self->out, (uint64_t)listed);
  for (inner.position = 1; inner.position <= listed; inner.position++) {
    lua_rawgeti(L, table, inner.position);
    put_value(self, lua_gettop(L), &inner);
    lua_pop(L, 1);
  }
  put_pairs(self, table, listed, &inner);
}

static void put_value(const encoder *self, int index, const step *at) {
  writer *out = self->out;
  lua_State *L = out->L;
  int type = lua_type(L, index);
  size_t length = 0;
  const char *text = type == LUA_TSTRING ? lua_tolstring(L, index, &length) : NULL;
  if (self->purpose != CODEC_COPY && out->length + length > MAX_STORED_SIZE) {
    refuse(self, at, "more than 256 MiB");
  }
  switch (type) {
    case LUA_TNIL: put_byte(out, TAG_NIL); break;
    case LUA_TBOOLEAN: put_byte(out, lua_toboolean(L, index) ? TAG_TRUE : TAG_FALSE); break;
    case LUA_TNUMBER: put_number(out, index); break;
    case LUA_TTABLE: put_table(self, index, at); break;
    case LUA_TSTRING:
      put_byte(out, TAG_STRING);
      put_string(out, text, length);
      break;
    case LUA_TFUNCTION: refuse(self, at, "a function"); break;
    case LUA_TTHREAD: refuse(self, at, "a coroutine"); break;
    default:
      if (!push_mark(L, index)) refuse(self, at, "a userdata");
      put_mark(out);
  }
}

void codec_write(writer *out, int first, codec_purpose purpose, const char *noun) {
  const encoder self = {out, purpose, noun};
  put_count(out, (uint64_t)(out->slot - first));
  for (int index = first; index < out->slot; index++) {
    put_value(&self, index, &(step){.position = index - first + 1});
  }
}
