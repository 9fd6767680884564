#include "units.h"

#include <string.h>

typedef struct cursor {
  const char *at, *end;
} cursor;

typedef struct unit {
  const char *spellings; /* each between spaces */
  double factor;
} unit;

enum { MAX_WORD_LENGTH = 15, MAX_DIGITS = 30 };

static const unit TIME_UNITS[] = {
    {" s sec secs second seconds ", 1},
    {" ms msec msecs millisecond milliseconds ", 1e-3},
    {" m min mins minute minutes ", 60},
    {" h hr hrs hour hours ", 3600},
    {" d day days ", 86400},
    {" w week weeks ", 604800},
    {" us usec microsecond microseconds ", 1e-6},
    {" ns nsec nanosecond nanoseconds ", 1e-9},
    {NULL, 0},
};

static const unit SIZE_UNITS[] = {
    {" b byte bytes ", 1},
    {" k ki kib kibibyte kibibytes ", 0x1p10},
    {" m mi mib mebibyte mebibytes ", 0x1p20},
    {" g gi gib gibibyte gibibytes ", 0x1p30},
    {" t ti tib tebibyte tebibytes ", 0x1p40},
    {" kb kilobyte kilobytes ", 1e3},
    {" mb megabyte megabytes ", 1e6},
    {" gb gigabyte gigabytes ", 1e9},
    {" tb terabyte terabytes ", 1e12},
    {NULL, 0},
};

static const unit PER[] = {{" per ", 1}, {NULL, 0}};

/* Skips space, and tells whether that was all. */
static bool at_end(cursor *text) {
  while (text->at < text->end && (*text->at == ' ' || *text->at == '\t')) text->at++;
  return text->at == text->end;
}

static bool take(cursor *text, char wanted) {
  if (text->at == text->end || *text->at != wanted) return false;
  text->at++;
  return true;
}

static int take_digits(cursor *text, double *value) {
  int count = 0;
  for (; text->at < text->end && *text->at >= '0' && *text->at <= '9'; text->at++) {
    if (++count > MAX_DIGITS) break;
    *value = *value * 10 + (*text->at - '0');
  }
  return count;
}

/* Not strtod, which follows the locale and reads "inf", "nan" and "0x1d". */
static bool take_number(cursor *text, double *value) {
  if (at_end(text)) return false;
  cursor ahead = *text;
  double digits = 0;
  int whole = take_digits(&ahead, &digits);
  int decimals = take(&ahead, '.') ? take_digits(&ahead, &digits) : 0;
  if (whole + decimals == 0 || whole + decimals > MAX_DIGITS) return false;
  double scale = 1;
  while (decimals-- > 0) scale *= 10;
  *value = digits / scale;
  *text = ahead;
  return true;
}

static bool take_unit(cursor *text, const unit *units, double *factor) {
  if (at_end(text)) return false;
  char word[MAX_WORD_LENGTH + 3] = " ";
  size_t length = 0;
  for (; length < MAX_WORD_LENGTH && text->at + length < text->end; length++) {
    char letter = (char)(text->at[length] | 0x20);
    if (letter < 'a' || letter > 'z') break;
    word[length + 1] = letter;
  }
  word[length + 1] = ' ';
  for (; units->spellings; units++) {
    if (!strstr(units->spellings, word)) continue;
    text->at += length;
    *factor = units->factor;
    return true;
  }
  return false;
}

/* One or more numbers, each with its unit. */
static bool take_terms(cursor *text, double *seconds) {
  *seconds = 0;
  do {
    double count = 0;
    double factor = 0;
    if (!take_number(text, &count) || !take_unit(text, TIME_UNITS, &factor)) return false;
    *seconds += count * factor;
  } while (!at_end(text));
  return true;
}

bool weir_parse_duration(const char *text, size_t length, double *seconds) {
  cursor options = {text, text + length};
  cursor bare = options;
  return take_terms(&options, seconds) || (take_number(&bare, seconds) && at_end(&bare));
}

bool weir_parse_size(const char *text, size_t length, double *bytes) {
  cursor rest = {text, text + length};
  double factor = 1;
  if (!take_number(&rest, bytes)) return false;
  take_unit(&rest, SIZE_UNITS, &factor);
  *bytes *= factor;
  return at_end(&rest);
}

bool weir_parse_rate(const char *text, size_t length, double *amount, double *period_seconds) {
  cursor rest = {text, text + length};
  *period_seconds = 1;
  if (!take_number(&rest, amount)) return false;
  if (at_end(&rest)) return true;
  if (!take(&rest, '/') && !take_unit(&rest, PER, period_seconds)) return false;
  if (take_unit(&rest, TIME_UNITS, period_seconds)) return at_end(&rest);
  return take_terms(&rest, period_seconds) && *period_seconds > 0;
}
