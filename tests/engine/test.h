/* cmocka, and random numbers that repeat. */
#ifndef TESTS_TEST_H
#define TESTS_TEST_H

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* From 0 to `count` - 1. */
static inline int64_t draw(int64_t count) {
  static uint64_t bits = 1;
  bits = bits * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (int64_t)(bits >> 24) % count;
}

#endif
