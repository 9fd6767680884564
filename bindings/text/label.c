#include "label.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "digits.h"
#include "mask.h"
#include "secret_names.h"

enum { MAX_STRING_LENGTH = 80, MAX_ENTRIES = 4, MAX_SORTED = 40 };

bool label_is_secret_option(lua_State *L, int index) {
  return lua_type(L, index) == LUA_TSTRING &&
         secret_option(lua_tostring(L, index), lua_rawlen(L, index));
}

static void append(label *to, const char *text, size_t length) {
  size_t room = sizeof to->text - 1 - to->length;
  if (length > room) length = room;
  memcpy(to->text + to->length, text, length);
  to->length += length;
  to->text[to->length] = '\0';
}

void label_add(label *to, const char *format, ...) {
  size_t room = sizeof to->text - to->length;
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(to->text + to->length, room, format, arguments);
  va_end(arguments);
  if (length > 0) to->length += (size_t)length < room ? (size_t)length : room - 1;
}

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

static void add_visibly(label *to, const char *text, size_t length, size_t max) {
  size_t shown = length < max ? length : max;
  while (shown < length && shown > 0 && continues_character(text[shown])) shown--;
  for (size_t i = 0; i < shown; i++) {
    unsigned char byte = (unsigned char)text[i];
    if (byte == '\n') {
      append(to, "\\n", 2);
    } else if (label_control_length(text + i)) {
      label_add(to, "\\x%02X", byte);
      if (byte == 0xC2) label_add(to, "\\x%02X", (unsigned char)text[++i]);
    } else {
      append(to, text + i, 1);
    }
  }
  if (shown < length) append(to, "...", 3);
}

void label_add_text(label *to, const char *text, size_t length, size_t max) {
  masker source = {.text = text, .length = length};
  char masked[sizeof to->text + 2];
  if (max > sizeof to->text) max = sizeof to->text;
  size_t masked_length = mask_read(&source, masked, max + 1); /* one more shows that it goes on */
  masked[masked_length] = '\0';
  add_visibly(to, masked, masked_length, max);
}

static void add_string(label *to, lua_State *L, int index) {
  size_t length = 0;
  const char *text = lua_tolstring(L, index, &length);
  label_add_text(to, text, length, MAX_STRING_LENGTH);
}

/* weir's errors keep "__name" interned, so this does not allocate. */
static void add_object(label *to, lua_State *L, int index) {
  int type = luaL_getmetafield(L, index, "__name");
  label_add(to, "a %s", type == LUA_TSTRING ? lua_tostring(L, -1) : "userdata");
  if (type != LUA_TNIL) lua_pop(L, 1);
}

static void add_integer(label *to, lua_Integer number) {
  char digits[MAX_DIGITS];
  if (number < 0) append(to, "-", 1);
  uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
  append(to, digits, (size_t)(digits_write(digits, magnitude, 1) - digits));
}

static void add_scalar(label *to, lua_State *L, int index) {
  switch (lua_type(L, index)) {
    case LUA_TSTRING:
      append(to, "\"", 1);
      add_string(to, L, index);
      append(to, "\"", 1);
      break;
    case LUA_TNUMBER:
      if (lua_isinteger(L, index)) {
        add_integer(to, lua_tointeger(L, index));
      } else {
        label_add(to, LUA_NUMBER_FMT, lua_tonumber(L, index));
      }
      break;
    case LUA_TBOOLEAN: label_add(to, lua_toboolean(L, index) ? "true" : "false"); break;
    case LUA_TNONE:
    case LUA_TNIL: label_add(to, "nil"); break;
    case LUA_TUSERDATA: add_object(to, L, index); break;
    default: label_add(to, "a %s", lua_typename(L, lua_type(L, index))); break;
  }
}

/* Of the entry on top: by its name, or in a command by the word before it. */
static bool is_secret_entry(lua_State *L, int table) {
  if (lua_type(L, -2) == LUA_TSTRING) return secret_name(lua_tostring(L, -2), lua_rawlen(L, -2));
  if (!lua_isinteger(L, -2) || lua_tointeger(L, -2) < 2) return false;
  lua_rawgeti(L, table, lua_tointeger(L, -2) - 1);
  bool follows_option = label_is_secret_option(L, -1);
  lua_pop(L, 1);
  return follows_option;
}

static void add_entry(label *to, lua_State *L, int table, int count) {
  bool is_named = lua_type(L, -2) == LUA_TSTRING;
  label_add(to, count ? ", " : " ");
  if (is_named) {
    add_string(to, L, -2);
    label_add(to, " = ");
  }
  if (is_secret_entry(L, table)) {
    label_add(to, MASK);
  } else {
    add_scalar(to, L, -1);
  }
}

/* Of the key below the top: positions, then what identifies a row, then the other names. */
static int rank_of_key(lua_State *L) {
  static const char *const telling[] = {"id", "key", "name", "url", "path"};
  int rank = 1;
  if (lua_type(L, -2) != LUA_TSTRING) return 0;
  for (; rank <= (int)(sizeof telling / sizeof *telling); rank++) {
    if (strcmp(lua_tostring(L, -2), telling[rank - 1]) == 0) break;
  }
  return rank;
}

/* An entry of a table, by its place in the order of lua_next. The table keeps the name alive. */
typedef struct entry {
  int rank, place;
  const char *name;
} entry;

static int compare_entries(const void *left, const void *right) {
  const entry *a = left;
  const entry *b = right;
  if (a->rank != b->rank) return a->rank - b->rank;
  return a->rank > 0 ? strcmp(a->name, b->name) : a->place - b->place;
}

/* The order of lua_next differs from run to run, and a task should look the same in each. */
static int sort_entries(lua_State *L, int table, entry entries[MAX_SORTED]) {
  int top = lua_gettop(L);
  int count = 0;
  for (lua_pushnil(L); count < MAX_SORTED && lua_next(L, table); lua_pop(L, 1), count++) {
    int rank = rank_of_key(L);
    entries[count] = (entry){rank, count, rank > 0 ? lua_tostring(L, -2) : NULL};
  }
  lua_settop(L, top);
  qsort(entries, (size_t)count, sizeof *entries, compare_entries);
  return count;
}

void label_add_value(label *to, lua_State *L, int index) {
  if (!lua_istable(L, index)) {
    add_scalar(to, L, index);
    return;
  }
  int table = lua_absindex(L, index);
  entry entries[MAX_SORTED];
  int count = sort_entries(L, table, entries);
  append(to, "{", 1);
  for (int i = 0; i < count && i < MAX_ENTRIES; i++) {
    lua_pushnil(L);
    for (int place = 0; lua_next(L, table) && place < entries[i].place; place++) lua_pop(L, 1);
    add_entry(to, L, table, i);
    lua_pop(L, 2);
  }
  label_add(to, count > MAX_ENTRIES ? ", ... }" : count ? " }" : "}");
}
