/* Where a line ends: at LF, CRLF, CR CR LF or CR alone. The text is a Lua string, so a zero follows
 * its end. */
#ifndef MODULES_LINE_END_H
#define MODULES_LINE_END_H

#include <string.h>

/* The first CR or LF, or else `end`. */
static inline const char *line_end(const char *at, const char *end) {
  for (;; at++) {
    at += strcspn(at, "\r\n");
    if (*at || at == end) return at;
  }
}

/* The length of the ending that `line_end` found. */
static inline size_t line_ending_length(const char *at) {
  if (at[0] != '\r') return at[0] == '\n';
  if (at[1] == '\n') return 2;
  return at[1] == '\r' && at[2] == '\n' ? 3 : 1;
}

#endif
