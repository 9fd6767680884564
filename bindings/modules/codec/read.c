/* Trusts nothing: the bytes may come from a damaged file. */
#include <stdint.h>

#include "../common/out_of_memory.h"
#include "codec.h"
#include "format.h"

/* A list grows beyond this only as its entries turn out to be there. */
enum { MAX_RESERVED = 1024, MAX_PAIRS_RESERVED = 16 };

typedef struct reader {
  lua_State *L;
  const unsigned char *at, *end;
  int last_pairs; /* of the table before: the next is often like it */
} reader;

static size_t left(const reader *in) { return (size_t)(in->end - in->at); }

static bool take_count(reader *in, uint64_t *count) {
  *count = 0;
  for (int shift = 0; shift < 64 && left(in) > 0; shift += 7) {
    uint64_t byte = *in->at++;
    *count |= (byte & 0x7F) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

/* Of things that take a byte each, at least. */
static bool take_length(reader *in, uint64_t *length) {
  return take_count(in, length) && *length <= left(in);
}

static bool push_float(reader *in) {
  uint64_t bits = 0;
  double number = 0;
  if (left(in) < sizeof bits) return false;
  for (int shift = 0; shift < 64; shift += 8) bits |= (uint64_t)*in->at++ << shift;
  memcpy(&number, &bits, sizeof number);
  lua_pushnumber(in->L, number);
  return true;
}

static bool push_string(reader *in) {
  uint64_t length = 0;
  if (!take_length(in, &length)) return false;
  lua_pushlstring(in->L, (const char *)in->at, length);
  in->at += length;
  return true;
}

static bool push_value(reader *in, int depth);

static bool push_table(reader *in, int depth) {
  lua_State *L = in->L;
  uint64_t listed = 0;
  if (depth > MAX_NESTING || !take_length(in, &listed)) return false;
  if (!lua_checkstack(L, LUA_MINSTACK)) raise_out_of_memory(L);
  lua_createtable(L, listed < MAX_RESERVED ? (int)listed : MAX_RESERVED,
                  listed == 0 && in->last_pairs <= MAX_PAIRS_RESERVED ? in->last_pairs : 0);
  for (uint64_t position = 1; position <= listed; position++) {
    if (!push_value(in, depth)) return false;
    lua_rawseti(L, -2, (lua_Integer)position);
  }
  int pairs = 0;
  for (; left(in) > 0 && *in->at != TAG_END; pairs += pairs <= MAX_PAIRS_RESERVED) {
    bool has_key = push_value(in, depth) && !lua_isnil(L, -1) && lua_rawequal(L, -1, -1);
    if (!has_key || !push_value(in, depth)) return false;
    lua_rawset(L, -3);
  }
  if (left(in) == 0) return false;
  in->at++;
  in->last_pairs = pairs;
  return true;
}

/* Replaces the tag or the name of a mark, on top of the stack, by the value that has that mark. */
static bool push_marked(reader *in, int depth) {
  lua_State *L = in->L;
  if (!find_mark(L, true)) return false;
  bool is_constant = mark_has(L, "is_constant");
  lua_getfield(L, -1, "value");
  lua_remove(L, -2);
  if (is_constant) return true;
  if (!push_table(in, depth + 1)) return false;
  lua_insert(L, -2);
  lua_setmetatable(L, -2);
  return true;
}

static bool push_value(reader *in, int depth) {
  lua_State *L = in->L;
  uint64_t count = 0;
  if (left(in) == 0) return false;
  int which = *in->at++;
  switch (which) {
    case TAG_NIL: lua_pushnil(L); return true;
    case TAG_FALSE:
    case TAG_TRUE: lua_pushboolean(L, which == TAG_TRUE); return true;
    case TAG_FLOAT: return push_float(in);
    case TAG_TABLE: return push_table(in, depth + 1);
    case TAG_INTEGER:
      if (!take_count(in, &count)) return false;
      lua_pushinteger(L, (lua_Integer)(count >> 1 ^ -(count & 1)));
      return true;
    case TAG_STRING: return push_string(in);
    case TAG_NAMED: return push_string(in) && push_marked(in, depth);
    default: lua_pushinteger(L, which); return push_marked(in, depth);
  }
}

int codec_read(lua_State *L, const void *bytes, size_t length) {
  if (length == 0) return -1;
  reader in = {L, bytes, (const unsigned char *)bytes + length, 0};
  int base = lua_gettop(L);
  uint64_t count = 0;
  bool sound = take_length(&in, &count) && count < LUAI_MAXSTACK;
  if (sound && !lua_checkstack(L, (int)count + LUA_MINSTACK)) raise_out_of_memory(L);
  for (uint64_t i = 0; sound && i < count; i++) sound = push_value(&in, 0);
  if (sound && left(&in) == 0) return (int)count;
  lua_settop(L, base);
  return -1;
}
