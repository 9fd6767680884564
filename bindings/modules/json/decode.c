/* Reads RFC 8259 straight into Lua values, so that all of its memory counts against the cap. */
#include <stdio.h>

#include "../common/out_of_memory.h"
#include "json.h"
#include "parser.h"

/* Entries wait on the stack, so that a table of up to a batch is made once, at its final size. */
enum { BATCH = 32, SPARE_SLOTS = 4 };

static place read_value(parser *self, place at);

static place skip_space(place at) {
  while (*at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) at++;
  return at;
}

static place read_member(parser *self, place at) {
  if (*at != '"') return fail_expecting(self, at, "a key in double quotes");
  at = read_string(self, at);
  if (!at) return NULL;
  at = skip_space(at);
  if (*at != ':') return fail_expecting(self, at, "':'");
  return read_value(self, skip_space(at + 1));
}

/* An array or object that is being read. */
typedef struct container {
  bool is_array;
  int slot;    /* of the stack: it has the table, or nil until that is made */
  int waiting; /* entries above that slot */
  lua_Integer stored;
} container;

static void store_waiting(lua_State *L, container *table) {
  int slot = table->slot;
  int count = table->waiting;
  if (table->stored == 0) {
    lua_createtable(L, table->is_array ? count : 0, table->is_array ? 0 : count);
    lua_replace(L, slot);
  }
  /* In the order of the text, so that the last of two equal keys counts. */
  for (int i = 1; i <= count; i++) {
    if (table->is_array) {
      lua_pushvalue(L, slot + i);
      lua_rawseti(L, slot, table->stored + i);
    } else {
      lua_pushvalue(L, slot + 2 * i - 1);
      lua_pushvalue(L, slot + 2 * i);
      lua_rawset(L, slot);
    }
  }
  lua_settop(L, slot);
  table->stored += count;
  table->waiting = 0;
}

static place read_container(parser *self, place at) {
  lua_State *L = self->L;
  if (++self->depth > MAX_NESTING) return fail(self, at, "values are nested over 2048 deep");
  if (!lua_checkstack(L, 2 * BATCH + SPARE_SLOTS)) raise_out_of_memory(L);
  lua_pushnil(L);
  container table = {.is_array = *at == '[', .slot = lua_gettop(L)};
  unsigned char closing = table.is_array ? ']' : '}';
  at = skip_space(at + 1);
  for (bool more = *at != closing; more;) {
    if (table.waiting == BATCH) store_waiting(L, &table);
    at = table.is_array ? read_value(self, at) : read_member(self, at);
    if (!at) return NULL;
    table.waiting++;
    at = skip_space(at);
    more = *at == ',';
    if (more) at = skip_space(at + 1);
  }
  if (*at != closing) return fail_expecting(self, at, table.is_array ? "',' or ']'" : "',' or '}'");
  store_waiting(L, &table);
  if (table.is_array) {
    lua_pushvalue(L, ARRAY_METATABLE);
    lua_setmetatable(L, -2);
  }
  self->depth--;
  return at + 1;
}

static place skip_word(parser *self, place at, const char *word) {
  for (const char *letter = word; *letter; letter++, at++) {
    if (*at != (unsigned char)*letter) return fail_expecting(self, at, word);
  }
  return at;
}

static place read_value(parser *self, place at) {
  switch (*at) {
    case '"': return read_string(self, at);
    case '[':
    case '{': return read_container(self, at);
    case 't': lua_pushboolean(self->L, true); return skip_word(self, at, "true");
    case 'f': lua_pushboolean(self->L, false); return skip_word(self, at, "false");
    case 'n': lua_pushvalue(self->L, NULL_VALUE); return skip_word(self, at, "null");
    default:
      if (*at == '-' || is_digit(*at)) return read_number(self, at);
      return fail_expecting(self, at, "a value");
  }
}

/* A message shows one byte of the text at most, since more could be a secret. */
static void push_cause(const parser *self, place end) {
  unsigned char byte = *self->failed_at;
  char found[16] = "end of file";
  if (self->failed_at < end) {
    snprintf(found, sizeof found, byte >= ' ' && byte <= '~' ? "'%c'" : "byte 0x%02X", byte);
  }
  lua_pushfstring(self->L, self->is_expectation ? "expected %s, got %s" : "%s", self->cause, found);
}

/* Columns count characters. A text that ends too early fails at the last one of its line. */
static void push_line_and_column(const parser *self, place text, place end) {
  lua_Integer line = 1;
  lua_Integer before = 0;
  for (place at = text; at < self->failed_at; at++) {
    line += *at == '\n';
    before = *at == '\n' ? 0 : before + ((*at & 0xC0) != 0x80);
  }
  lua_pushinteger(self->L, line);
  lua_pushinteger(self->L, self->failed_at == end && before > 0 ? before : before + 1);
}

int decode_text(lua_State *L) {
  size_t length = 0;
  place text = (place)luaL_checklstring(L, 1, &length);
  place end = text + length;
  parser self = {.L = L};
  place at = read_value(&self, skip_space(text));
  if (at) {
    at = skip_space(at);
    if (at == end) return 1;
    fail_expecting(&self, at, "nothing after the value");
  }
  lua_settop(L, 1);
  lua_pushnil(L);
  push_cause(&self, end);
  push_line_and_column(&self, text, end);
  return 4;
}
