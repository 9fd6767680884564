#include "engine/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "test.h"

typedef struct spelling {
  const char *text;
  double value;
} spelling;

#define COUNT(array) ((int64_t)(sizeof(array) / sizeof *(array)))

static const spelling TIMES[] = {{"ms", 1e-3}, {"s", 1},       {"seconds", 1}, {"m", 60},
                                 {"min", 60},  {"hour", 3600}, {"h", 3600},    {"d", 86400}};
static const spelling SIZES[] = {{"", 1},      {"bytes", 1},     {"k", 1024}, {"kib", 1024},
                                 {"kb", 1000}, {"m", 1048576.0}, {"gb", 1e9}, {"g", 1073741824.0}};

static void assert_close(double actual, double expected, const char *text) {
  if (!(fabs(actual - expected) <= expected * 1e-12)) fail_msg("'%s' gave %.17g", text, actual);
}

/* Appends a random number and one of the units, in random case and spacing. Returns its value. */
static double add_term(char *text, size_t size, const spelling *units, int64_t count) {
  const spelling *unit = &units[draw(count)];
  double number = (double)(draw(4000) + 1) / 8;
  size_t length = strlen(text);
  snprintf(text + length, size - length, "%*s%.10g%*s%s", (int)draw(3), "", number, (int)draw(2),
           "", unit->text);
  for (char *letter = text; *letter; letter++) {
    if (draw(2)) *letter = (char)toupper(*letter);
  }
  return number * unit->value;
}

TEST(what_is_written_is_read_back) {
  for (int i = 0; i < 20000; i++) {
    char duration[128] = "";
    char size[64] = "";
    char rate[160];
    double seconds = 0;
    double value = 0;
    double period = 0;
    for (int64_t options = draw(3); options >= 0; options--) {
      seconds += add_term(duration, sizeof duration, TIMES, COUNT(TIMES));
    }
    double bytes = add_term(size, sizeof size, SIZES, COUNT(SIZES));
    snprintf(rate, sizeof rate, "%d%s%s", i, draw(2) ? "/" : " per ", duration);
    assert_true(weir_parse_duration(duration, strlen(duration), &value));
    assert_close(value, seconds, duration);
    assert_true(weir_parse_size(size, strlen(size), &value));
    assert_close(value, bytes, size);
    assert_true(weir_parse_rate(rate, strlen(rate), &value, &period));
    assert_close(value, i, rate);
    assert_close(period, seconds, rate);
  }
}

TEST(what_could_be_misread_is_refused) {
  static const char *const texts[] = {
      "",     " ",   "s",   "5 parsecs", "-1s", "1,5s", "1 5",  "1h30",  "1..5", "1e3",
      "0x10", "inf", "nan", "5/0s",      "5/",  "/s",   "5/10", "5/s/s", "1 0s", "5 months"};
  for (int i = 0; i < COUNT(texts); i++) {
    double value = 0;
    double period = 0;
    size_t length = strlen(texts[i]);
    if (weir_parse_duration(texts[i], length, &value) ||
        weir_parse_size(texts[i], length, &value) ||
        weir_parse_rate(texts[i], length, &value, &period)) {
      fail_msg("'%s' was accepted", texts[i]);
    }
  }
}

TEST(noise_gives_a_sane_value_or_none) {
  static const char alphabet[] = "0123456789999..  /smhdkibper\0\xff";
  int accepted = 0;
  for (int i = 0; i < 200000; i++) {
    size_t length = (size_t)draw(draw(50) == 0 ? 400 : 7);
    char *text = malloc(length + (length == 0)); /* with no terminator, so that an overrun shows */
    for (size_t at = 0; at < length; at++) text[at] = alphabet[draw(sizeof alphabet - 1)];
    double values[3] = {0};
    double period = 1;
    accepted += weir_parse_duration(text, length, &values[0]);
    accepted += weir_parse_size(text, length, &values[1]);
    if (weir_parse_rate(text, length, &values[2], &period)) assert_true(period > 0);
    for (int k = 0; k < 3; k++) assert_true(isfinite(values[k]) && values[k] >= 0);
    free(text);
  }
  assert_true(accepted > 1000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(what_is_written_is_read_back),
      cmocka_unit_test(what_could_be_misread_is_refused),
      cmocka_unit_test(noise_gives_a_sane_value_or_none),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
