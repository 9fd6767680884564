#include "guard.h"

#include <string.h>
#include <strings.h>

/* Digits with at most one point. */
static bool is_decimal(const char *at, const char *end) {
  size_t digits = 0;
  size_t points = 0;
  for (; at < end; at++) {
    if (*at != '.' && (*at < '0' || *at > '9')) return false;
    *at == '.' ? points++ : digits++;
  }
  return digits > 0 && points <= 1;
}

static bool is_one_of(char byte, const char *set) { return byte && strchr(set, byte); }

bool guard_is_needed(const char *text, size_t length) {
  static const char DECLARATION[] = "sep=";
  const size_t prefix = sizeof DECLARATION - 1;
  const char *end = text + length;
  while (text < end && *text == '\'') text++;
  if (text == end) return false;
  if (is_one_of(*text, "\t\r")) return true;
  if (is_one_of(*text, "+-")) return !is_decimal(text + 1, end);
  size_t rest = (size_t)(end - text);
  if (rest == prefix || rest == prefix + 1) {
    if (strncasecmp(text, DECLARATION, prefix) == 0) return true;
  }
  while (text < end && is_one_of(*text, " \t\n\v\f\r")) text++;
  return text < end && is_one_of(*text, "=+-@");
}
