#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "../common/out_of_memory.h"
#include "parser.h"

enum { MAX_INTEGER_DIGITS = 19 };

/* Appends the digits to `value`, which wraps around if they are too many. */
static place take_digits(place at, uint64_t *value) {
  for (; is_digit(*at); at++) *value = *value * 10 + (unsigned)(*at - '0');
  return at;
}

/* A script may have set a locale whose decimal mark is a comma. */
static double parse_float(lua_State *L, place text) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) return raise_out_of_memory(L);
  double number = strtod_l((const char *)text, NULL, plain);
  freelocale(plain);
  return number;
}

/* `at` is after the fraction, if there is one. */
static place read_any_float(parser *self, place start, place at) {
  if (*at == 'e' || *at == 'E') {
    at += at[1] == '+' || at[1] == '-' ? 2 : 1;
    if (!is_digit(*at)) return fail_expecting(self, at, "a digit");
    while (is_digit(*at)) at++;
  }
  double number = parse_float(self->L, start);
  if (isinf(number)) return fail(self, start, "the number is too large for a float");
  lua_pushnumber(self->L, number);
  return at;
}

place read_number(parser *self, place at) {
  static const double powers_of_ten[DBL_DIG] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  place start = at;
  bool negative = *at == '-';
  place digits = at + negative;
  uint64_t value = 0;
  at = take_digits(digits, &value);
  if (at == digits) return fail_expecting(self, at, "a digit");
  if (*digits == '0' && at > digits + 1) return fail(self, start, "the number has a leading zero");
  place point = *at == '.' ? at : NULL;
  if (point) {
    at = take_digits(point + 1, &value);
    if (at == point + 1) return fail_expecting(self, at, "a digit");
  }
  if (*at == 'e' || *at == 'E' || (point && at - digits - 1 > DBL_DIG)) {
    return read_any_float(self, start, at);
  }
  if (point) {
    /* Both numbers are exact as doubles, so their quotient is rounded correctly. */
    double number = (double)value / powers_of_ten[at - point - 1];
    lua_pushnumber(self->L, negative ? -number : number);
  } else if (at - digits <= MAX_INTEGER_DIGITS && value <= (uint64_t)INT64_MAX + negative) {
    lua_pushinteger(self->L, (lua_Integer)(negative ? 0 - value : value));
  } else {
    return fail(self, start, "the integer does not fit in 64 bits");
  }
  return at;
}
