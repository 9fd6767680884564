#include "../common/utf8.h"
#include "parser.h"

enum {
  HIGH_SURROGATE = 0xD800,
  LOW_SURROGATE = 0xDC00,
  SURROGATE_BITS = 10,
  REPLACEMENT_CHARACTER = 0xFFFD,
  CODE_ESCAPE_LENGTH = 6,
};

/* What each letter stands for after a backslash, or 0. */
static const char ESCAPED[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                  ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

/* The ASCII from the space on, but for the quote and the backslash. */
static const bool IS_PLAIN[256] = {
    // clang-format off
    [' '] =
    1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
    // clang-format on
};

static int hex_value(unsigned char byte) {
  if (is_digit(byte)) return byte - '0';
  int letter = byte | ('a' - 'A');
  return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* The number of the \uXXXX at this place, or -1 if there is none. */
static int escaped_code(place at) {
  if (at[0] != '\\' || at[1] != 'u') return -1;
  int code = 0;
  for (int i = 2; i < CODE_ESCAPE_LENGTH; i++) {
    int digit = hex_value(at[i]);
    if (digit < 0) return -1;
    code = code << 4 | digit;
  }
  return code;
}

static bool is_surrogate(int code, int first) {
  return code >= first && code < first + (1 << SURROGATE_BITS);
}

/* Moves past one \uXXXX, or two that are a pair, and returns the code point. */
static unsigned take_code_point(place *at) {
  int code = escaped_code(*at);
  *at += CODE_ESCAPE_LENGTH;
  if (is_surrogate(code, LOW_SURROGATE)) return REPLACEMENT_CHARACTER;
  if (!is_surrogate(code, HIGH_SURROGATE)) return (unsigned)code;
  int low = escaped_code(*at);
  if (!is_surrogate(low, LOW_SURROGATE)) return REPLACEMENT_CHARACTER;
  *at += CODE_ESCAPE_LENGTH;
  return (unsigned)(0x10000 + ((code - HIGH_SURROGATE) << SURROGATE_BITS) + low - LOW_SURROGATE);
}

/* The escapes are valid, and none is shorter than what it stands for. A luaL_Buffer would not do:
 * at the memory cap it fails without collecting garbage first. */
static void push_unescaped(lua_State *L, place at, place end) {
  char small[1024];
  size_t most = (size_t)(end - at);
  char *text = most <= sizeof small ? small : lua_newuserdatauv(L, most, 0);
  char *out = text;
  while (at < end) {
    if (*at != '\\') {
      *out++ = (char)*at++;
    } else if (at[1] == 'u') {
      out = utf8_write(out, take_code_point(&at));
    } else {
      *out++ = ESCAPED[at[1]];
      at += 2;
    }
  }
  lua_pushlstring(L, text, (size_t)(out - text));
  if (text != small) lua_remove(L, -2);
}

/* Goes on from `at`, the first byte that is not plain ASCII. It is not inlined, so that its buffer
 * is on the stack only once however deep the text nests. */
__attribute__((noinline)) static place read_any_string(parser *self, place start, place at) {
  bool has_escapes = false;
  while (*at != '"') {
    if (IS_PLAIN[*at]) {
      at++;
    } else if (*at >= 0x80) {
      size_t length = utf8_sequence_length(at);
      if (length == 0) return fail(self, at, "the string is not UTF-8");
      at += length;
    } else if (*at != '\\') {
      return fail_expecting(self, at, "text or a closing quote");
    } else if (ESCAPED[at[1]] || escaped_code(at) >= 0) {
      has_escapes = true;
      at += 2;
    } else {
      return fail(self, at, at[1] == 'u' ? "\\u needs four hex digits" : "the escape is not valid");
    }
  }
  if (has_escapes) {
    push_unescaped(self->L, start, at);
  } else {
    lua_pushlstring(self->L, (const char *)start, (size_t)(at - start));
  }
  return at + 1;
}

place read_string(parser *self, place at) {
  place start = ++at;
  while (IS_PLAIN[*at]) at++;
  if (*at != '"') return read_any_string(self, start, at);
  lua_pushlstring(self->L, (const char *)start, (size_t)(at - start));
  return at + 1;
}
