/* Decimal digits without printf, which takes ten times as long. */
#ifndef BINDINGS_TEXT_DIGITS_H
#define BINDINGS_TEXT_DIGITS_H

#include <stdint.h>
#include <string.h>

enum { MAX_DIGITS = 20 };

/* Writes the number with zeros before it up to `min_digits`, which is from 1 to MAX_DIGITS. Writes
 * no terminator, and returns the end. */
static inline char *digits_write(char *out, uint64_t number, int min_digits) {
  char digits[MAX_DIGITS];
  size_t count = 0;
  for (; number > 0 || count < (size_t)min_digits; number /= 10) {
    digits[MAX_DIGITS - ++count] = (char)('0' + number % 10);
  }
  return (char *)memcpy(out, digits + MAX_DIGITS - count, count) + count;
}

#endif
