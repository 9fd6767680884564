/* Classes of characters. Those of <ctype.h> would change with a locale that a script sets. */
#ifndef BINDINGS_TEXT_ASCII_H
#define BINDINGS_TEXT_ASCII_H

#include <stdbool.h>
#include <string.h>

static inline bool ascii_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool ascii_is_upper(char c) { return c >= 'A' && c <= 'Z'; }
static inline bool ascii_is_lower(char c) { return c >= 'a' && c <= 'z'; }
static inline bool ascii_is_letter(char c) { return ascii_is_lower(c) || ascii_is_upper(c); }
static inline bool ascii_is_alphanumeric(char c) { return ascii_is_letter(c) || ascii_is_digit(c); }
static inline bool ascii_is_among(char c, const char *set) { return c && strchr(set, c); }
static inline bool ascii_is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static inline char ascii_lower(char c) { return (char)(ascii_is_upper(c) ? c - 'A' + 'a' : c); }

#endif
