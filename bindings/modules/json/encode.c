#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../common/out_of_memory.h"
#include "../common/utf8.h"
#include "../common/writer.h"
#include "json.h"

enum { WIDEST_INDENT = 16 };

typedef struct encoder {
  writer out;
  size_t indent; /* spaces for each level, or 0 for compact text */
} encoder;

typedef struct name {
  const char *text;
  size_t length;
} name;

/* The way from the root to the value at hand, for messages. */
typedef struct step {
  const struct step *before;
  const void *table;
  name key;             /* in an object */
  lua_Integer position; /* in an array */
  int depth;
} step;

static void put_word(writer *out, const char *word) { put(out, word, strlen(word)); }

static int refuse(lua_State *L, const step *at, const char *what) {
  enum { MAX_SHOWN = 8 };
  lua_pushliteral(L, "");
  for (int shown = 0; at && shown < MAX_SHOWN; at = at->before, shown++) {
    if (at->key.text) {
      lua_pushfstring(L, ".%s", at->key.text);
    } else {
      lua_pushfstring(L, "[%I]", at->position);
    }
    lua_insert(L, -2);
    lua_concat(L, 2);
  }
  return weir_misuse(L, "cannot encode %s as JSON, at %s%s", what, at ? ".." : "value",
                     lua_tostring(L, -1));
}

static void put_escape(writer *out, unsigned char byte) {
  static const char plain[] = "\"\\\n\r\t\b\f";
  const char *known = byte ? strchr(plain, byte) : NULL;
  char escape[8];
  if (known) {
    snprintf(escape, sizeof escape, "\\%c", "\"\\nrtbf"[known - plain]);
  } else {
    snprintf(escape, sizeof escape, "\\u%04x", byte);
  }
  put_word(out, escape);
}

static void put_string(writer *out, name string, const step *at) {
  const unsigned char *bytes = (const unsigned char *)string.text;
  size_t written = 0;
  put_word(out, "\"");
  for (size_t i = 0; i < string.length;) {
    size_t length = bytes[i] < 0x80 ? 1 : utf8_sequence_length(bytes + i);
    if (length == 0) refuse(out->L, at, "a string that is not UTF-8");
    if (bytes[i] < ' ' || bytes[i] == '"' || bytes[i] == '\\') {
      put(out, string.text + written, i - written);
      put_escape(out, bytes[i]);
      written = i + 1;
    }
    i += length;
  }
  put(out, string.text + written, string.length - written);
  put_word(out, "\"");
}

/* Most floats are such as 0.25 or a time to the microsecond, and printf is slow to find that out.
 * Up to the bound, no two of these are the same double. */
static bool put_millionths(writer *out, double number) {
  long long millionths = fabs(number) < 4e9 ? (long long)(fabs(number) * 1e6 + 0.5) : 0;
  if (millionths == 0 || (double)millionths / 1e6 != fabs(number)) return false;
  char text[24];
  char *end = text + sizeof text;
  char *at = end;
  for (int place = 0; place < 7 || millionths > 0; place++, millionths /= 10) {
    if (place == 6) *--at = '.';
    *--at = (char)('0' + millionths % 10);
  }
  if (number < 0) *--at = '-';
  while (end[-1] == '0' && end[-2] != '.') end--;
  put(out, at, (size_t)(end - at));
  return true;
}

/* With the fewest of 15 to 17 digits that read back the same, and never as an integer. */
static void put_float(writer *out, double number, const step *at) {
  if (!isfinite(number)) refuse(out->L, at, "infinity or NaN");
  if (put_millionths(out, number)) return;
  char text[40];
  for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, number);
    if (strtod(text, NULL) == number) break;
  }
  char *comma = strchr(text, ','); /* of a locale that the script has set */
  if (comma) *comma = '.';
  put_word(out, text);
  if (!strpbrk(text, ".e")) put_word(out, ".0");
}

static void put_value(encoder *self, const step *at);

static void break_line(encoder *self, int depth) {
  static const char spaces[WIDEST_INDENT + 1] = "                ";
  if (self->indent == 0) return;
  put_word(&self->out, "\n");
  for (int level = 0; level < depth; level++) put(&self->out, spaces, self->indent);
}

static void put_array(encoder *self, step *inner, lua_Integer count) {
  writer *out = &self->out;
  put_word(out, "[");
  for (inner->position = 1; inner->position <= count; inner->position++) {
    if (inner->position > 1) put_word(out, ",");
    break_line(self, inner->depth);
    if (lua_rawgeti(out->L, -1, inner->position) == LUA_TNIL) {
      refuse(out->L, inner, "a gap in an array (use json.null)");
    }
    put_value(self, inner);
  }
  if (count > 0) break_line(self, inner->depth - 1);
  put_word(out, "]");
}

static int compare_names(const void *left, const void *right) {
  const name *a = left;
  const name *b = right;
  int order = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
  return order ? order : (a->length > b->length) - (a->length < b->length);
}

static void put_object(encoder *self, step *inner, size_t count) {
  writer *out = &self->out;
  lua_State *L = out->L;
  name *keys = lua_newuserdatauv(L, count * sizeof *keys, 0);
  size_t found = 0;
  for (lua_pushnil(L); lua_next(L, -3); lua_pop(L, 1)) {
    if (found == count || lua_type(L, -2) != LUA_TSTRING)
      refuse(L, inner->before, "a table that is changing");
    keys[found].text = lua_tolstring(L, -2, &keys[found].length);
    found++;
  }
  qsort(keys, found, sizeof *keys, compare_names);
  put_word(out, "{");
  for (size_t i = 0; i < found; i++) {
    inner->key = keys[i];
    if (i > 0) put_word(out, ",");
    break_line(self, inner->depth);
    put_string(out, keys[i], inner->before);
    put(out, ": ", self->indent ? 2 : 1);
    lua_pushlstring(L, keys[i].text, keys[i].length);
    lua_rawget(L, -3);
    put_value(self, inner);
  }
  if (found > 0) break_line(self, inner->depth - 1);
  put_word(out, "}");
  lua_pop(L, 1);
}

static bool is_marked_as_array(lua_State *L) {
  if (!lua_getmetatable(L, -1)) return false;
  bool marked = lua_rawequal(L, -1, ARRAY_METATABLE);
  lua_pop(L, 1);
  return marked;
}

static void put_table(encoder *self, const step *at) {
  lua_State *L = self->out.L;
  step inner = {.before = at, .table = lua_topointer(L, -1), .depth = at ? at->depth + 1 : 1};
  if (inner.depth > MAX_NESTING) {
    bool is_cycle = false;
    for (const step *outer = at; outer; outer = outer->before)
      is_cycle |= outer->table == inner.table;
    refuse(L, at, is_cycle ? "a table that contains itself" : "tables nested over 2048 deep");
  }
  if (!lua_checkstack(L, LUA_MINSTACK)) raise_out_of_memory(L);
  size_t names = 0;
  lua_Integer positions = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (lua_type(L, -2) == LUA_TSTRING) {
      names++;
    } else if (lua_isinteger(L, -2) && lua_tointeger(L, -2) > 0) {
      positions++;
    } else {
      refuse(L, at, "a key that is neither a string nor a position");
    }
  }
  bool is_array = positions > 0 || is_marked_as_array(L);
  if (is_array && names > 0) refuse(L, at, "an array that also has names");
  if (is_array) {
    put_array(self, &inner, positions);
  } else {
    put_object(self, &inner, names);
  }
}

/* Pops it. */
static void put_value(encoder *self, const step *at) {
  writer *out = &self->out;
  lua_State *L = out->L;
  int type = lua_type(L, -1);
  char digits[24];
  name string;
  if (type == LUA_TSTRING) {
    string.text = lua_tolstring(L, -1, &string.length);
    put_string(out, string, at);
  } else if (lua_isinteger(L, -1)) {
    snprintf(digits, sizeof digits, LUA_INTEGER_FMT, lua_tointeger(L, -1));
    put_word(out, digits);
  } else if (type == LUA_TNUMBER) {
    put_float(out, lua_tonumber(L, -1), at);
  } else if (type == LUA_TTABLE) {
    put_table(self, at);
  } else if (type == LUA_TBOOLEAN) {
    put_word(out, lua_toboolean(L, -1) ? "true" : "false");
  } else if (type == LUA_TNIL || lua_rawequal(L, -1, NULL_VALUE)) {
    put_word(out, "null");
  } else {
    refuse(L, at, lua_pushfstring(L, "a %s", lua_typename(L, type)));
  }
  lua_pop(L, 1);
}

/* What is no table is no options, such as the count in `json.encode(text:gsub(...))`. */
static size_t check_indent(lua_State *L, int options) {
  static const char *const names[] = {"indent", NULL};
  if (!lua_istable(L, options)) return 0;
  weir_check_options(L, options, names);
  int type = lua_getfield(L, options, "indent");
  if (type == LUA_TNIL) return 0;
  int is_whole = false;
  lua_Integer indent = lua_tointegerx(L, -1, &is_whole);
  if (type != LUA_TNUMBER || !is_whole || indent < 0 || indent > WIDEST_INDENT) {
    weir_bad_value(L, -1, "indent", "a number of spaces from 0 to 16");
  }
  return (size_t)indent;
}

int encode_value(lua_State *L) {
  encoder self;
  self.indent = check_indent(L, 2);
  lua_settop(L, 1);
  writer_open(&self.out, L);
  lua_pushvalue(L, 1);
  put_value(&self, NULL);
  lua_pushlstring(L, self.out.text, self.out.length);
  return 1;
}
