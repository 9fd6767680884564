#ifndef CSV_UTF8_H
#define CSV_UTF8_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Checks text for UTF-8. It accepts what utf8.len does, but is faster on ASCII. */
/* Whether the bytes from `at` to just before `end` are valid. */
static inline bool is_utf8(const char *at, const char *end) {
  static const uint32_t LEAST[] = {0, 0x80, 0x800, 0x10000};
  while (at < end) {
    uint64_t word = UINT64_MAX;
    if ((size_t)(end - at) >= sizeof word) memcpy(&word, at, sizeof word);
    if (!(word & 0x8080808080808080)) {
      at += sizeof word;
      continue;
    }
    uint32_t code = (uint8_t)*at++;
    if (code < 0x80) continue;
    int more = code >= 0xF0 ? 3 : 1 + (code >= 0xE0);
    if (code < 0xC0 || code > 0xF4 || end - at < more) return false;
    code &= 0x3FU >> more;
    for (int i = 0; i < more; i++, at++) {
      if (((uint8_t)*at & 0xC0) != 0x80) return false;
      code = code << 6 | ((uint8_t)*at & 0x3F);
    }
    if (code < LEAST[more] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return false;
  }
  return true;
}

#endif
