#include "engine/bucket.h"

#include "test.h"

static const weir_clock VIRTUAL = {.is_virtual = true};
static const weir_clock REAL = {0};

/* Spends as early as possible from `now_ns` on, and returns when that was. */
static int64_t take(weir_bucket *bucket, const weir_rate *rate, int64_t now_ns, double cost) {
  int64_t due_ns = weir_bucket_due(bucket, rate, now_ns, cost);
  weir_bucket_spend(bucket, rate, due_ns, cost);
  return due_ns;
}

TEST(begins_full_and_refills_to_its_burst) {
  weir_rate rate = weir_rate_make(&VIRTUAL, 2, 3);
  weir_bucket bucket = {0};
  for (int64_t start_ns = 0; start_ns <= 60 * WEIR_SECOND; start_ns += 60 * WEIR_SECOND) {
    for (int i = 0; i < 3; i++) assert_int_equal(take(&bucket, &rate, start_ns, 1), start_ns);
    assert_int_equal(take(&bucket, &rate, start_ns, 1), start_ns + WEIR_SECOND / 2);
  }
}

TEST(a_cost_above_the_burst_leaves_a_debt) {
  weir_rate rate = weir_rate_make(&VIRTUAL, 1, 2);
  weir_bucket bucket = {0};
  assert_int_equal(take(&bucket, &rate, 0, 1), 0);
  assert_int_equal(take(&bucket, &rate, 0, 5), WEIR_SECOND);
  assert_int_equal(take(&bucket, &rate, WEIR_SECOND, 1), 5 * WEIR_SECOND);
}

TEST(a_new_rate_keeps_the_tokens_that_are_owed) {
  weir_rate slow = weir_rate_make(&VIRTUAL, 0.1, 1);
  weir_rate fast = weir_rate_make(&VIRTUAL, 1, 1);
  weir_bucket bucket = {0};
  take(&bucket, &slow, 0, 1);
  weir_bucket_convert(&bucket, &slow, &fast, 5 * WEIR_SECOND);
  assert_int_equal(take(&bucket, &fast, 5 * WEIR_SECOND, 1), 11 * WEIR_SECOND / 2);
}

TEST(late_timers_do_not_lower_the_rate) {
  weir_rate rate = weir_rate_make(&REAL, 100000, 1);
  weir_bucket bucket = {0};
  int64_t starts = 0;
  int64_t now_ns = WEIR_SECOND;
  for (; now_ns < 2 * WEIR_SECOND; now_ns += WEIR_MILLISECOND + draw(8 * WEIR_MILLISECOND)) {
    for (; weir_bucket_due(&bucket, &rate, now_ns, 1) <= now_ns; starts++) {
      weir_bucket_spend(&bucket, &rate, now_ns, 1);
    }
    assert_int_equal(starts, (now_ns - WEIR_SECOND) / 10000 + 1);
  }
}

TEST(standing_idle_earns_no_slack) {
  weir_rate rate = weir_rate_make(&REAL, 5, 1);
  weir_bucket bucket = {0};
  take(&bucket, &rate, 1000, 1);
  take(&bucket, &rate, WEIR_SECOND, 1);
  assert_int_equal(take(&bucket, &rate, WEIR_SECOND, 1), 6 * WEIR_SECOND / 5);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(begins_full_and_refills_to_its_burst),
      cmocka_unit_test(a_cost_above_the_burst_leaves_a_debt),
      cmocka_unit_test(a_new_rate_keeps_the_tokens_that_are_owed),
      cmocka_unit_test(late_timers_do_not_lower_the_rate),
      cmocka_unit_test(standing_idle_earns_no_slack),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
