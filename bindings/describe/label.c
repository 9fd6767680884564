#include "label.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_STRING = 80, MOST_ENTRIES = 4, LONGEST_SEARCH = 1024 };

#define HIDDEN "***"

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

static void add_visibly(label *to, const char *text, size_t length, size_t most) {
  size_t shown = length < most ? length : most;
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

/* The "@" that ends the user and password of the first URL in the text, if it has any. */
static const char *find_credentials(const char *text, size_t length, const char **first) {
  const char *at = memmem(text, length, "://", strlen("://"));
  const char *last = NULL;
  if (!at) return NULL;
  *first = at += strlen("://");
  for (; at < text + length && !strchr(" /?#", *at); at++) {
    if (*at == '@') last = at;
  }
  return last;
}

void label_add_text(label *to, const char *text, size_t length, size_t most) {
  const char *first = NULL;
  const char *end =
      find_credentials(text, length < LONGEST_SEARCH ? length : LONGEST_SEARCH, &first);
  size_t before = end ? (size_t)(first - text) : length;
  add_visibly(to, text, before, most);
  if (!end || before > most) return;
  label_add(to, HIDDEN);
  label_add_text(to, end, length - (size_t)(end - text), most - before);
}

static bool names_a_secret(const char *name) {
  static const char *const words[] = {"password", "secret", "authorization", "api_key", "apikey"};
  for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
    if (strcasestr(name, words[i])) return true;
  }
  return false;
}

static void add_string(label *to, lua_State *L, int index) {
  size_t length = 0;
  const char *text = lua_tolstring(L, index, &length);
  label_add_text(to, text, length, LONGEST_STRING);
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
        label_add(to, LUA_INTEGER_FMT, lua_tointeger(L, index));
      } else {
        label_add(to, LUA_NUMBER_FMT, lua_tonumber(L, index));
      }
      break;
    case LUA_TBOOLEAN: label_add(to, lua_toboolean(L, index) ? "true" : "false"); break;
    case LUA_TNONE:
    case LUA_TNIL: label_add(to, "nil"); break;
    default: label_add(to, "a %s", lua_typename(L, lua_type(L, index))); break;
  }
}

void label_add_value(label *to, lua_State *L, int index) {
  if (!lua_istable(L, index)) {
    add_scalar(to, L, index);
    return;
  }
  int table = lua_absindex(L, index);
  int count = 0;
  append(to, "{", 1);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    label_add(to, count++ ? ", " : " ");
    if (count > MOST_ENTRIES) {
      label_add(to, "...");
      lua_pop(L, 2);
      break;
    }
    if (lua_type(L, -2) == LUA_TSTRING) {
      add_string(to, L, -2);
      label_add(to, " = ");
    }
    if (lua_type(L, -2) == LUA_TSTRING && names_a_secret(lua_tostring(L, -2))) {
      label_add(to, HIDDEN);
    } else {
      add_scalar(to, L, -1);
    }
  }
  label_add(to, count ? " }" : "}");
}
