/* UTF-8, which all that reads or writes JSON must check. */
#ifndef COMMON_UTF8_H
#define COMMON_UTF8_H

#include <stdbool.h>
#include <stddef.h>

/* The length of the sequence that begins here with a byte above 127, or 0 if it is invalid. The
 * text ends with a NUL, as a Lua string does. */
static inline size_t utf8_sequence_length(const unsigned char *at) {
  size_t length = at[0] >= 0xF0 ? 4 : at[0] >= 0xE0 ? 3 : 2;
  if (at[0] < 0xC2 || at[0] > 0xF4) return 0;
  unsigned long code = at[0] & (0xFFU >> (length + 1));
  for (size_t i = 1; i < length; i++) {
    if ((at[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3FU);
  }
  bool overlong = code < (length == 4 ? 0x10000U : length == 3 ? 0x800U : 0x80U);
  return overlong || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF) ? 0 : length;
}

/* Writes a code point that is no surrogate, and returns the end. */
static inline char *utf8_write(char *out, unsigned code) {
  static const unsigned char first_bits[] = {0, 0xC0, 0xE0, 0xF0};
  int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (char)(first_bits[following] | code >> 6 * following);
  while (following-- > 0) *out++ = (char)(0x80 | (code >> 6 * following & 0x3F));
  return out;
}

#endif
