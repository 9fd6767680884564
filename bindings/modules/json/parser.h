/* What the parts of the decoder share.
 *
 * A `read_` function takes the place where its value begins, pushes that value, and returns the
 * place after it. For bad text it returns NULL, and leaves the stack in no particular state. None
 * checks for the end of the text: a Lua string ends with a NUL, which JSON allows nowhere. */
#ifndef JSON_PARSER_H
#define JSON_PARSER_H

#include <lua.h>
#include <stdbool.h>

typedef const unsigned char *place;

typedef struct parser {
  lua_State *L;
  int depth;
  place failed_at;
  const char *cause;
  bool is_expectation; /* the cause is what should have been at that place */
} parser;

/* Notes where and why the text is bad, and returns NULL. */
static inline place fail(parser *self, place at, const char *cause) {
  self->failed_at = at;
  self->cause = cause;
  return NULL;
}

/* Notes what should have been at this place, and returns NULL. */
static inline place fail_expecting(parser *self, place at, const char *expected) {
  self->is_expectation = true;
  return fail(self, at, expected);
}

/* Unlike isdigit, it does not depend on the locale. */
static inline bool is_digit(unsigned char byte) { return byte >= '0' && byte <= '9'; }

/* Pushes an integer if the number is written as one and fits, and otherwise a float. */
place read_number(parser *self, place at);

/* Pushes the string with its escapes decoded. It needs two free slots of the stack. */
place read_string(parser *self, place at);

#endif
