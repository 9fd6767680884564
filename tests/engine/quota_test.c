#include "engine/quota.h"

#include "test.h"

enum { SPENDS = 3000, AMOUNT = 100, PERIOD_NS = 1000 };

static int64_t times_ns[SPENDS];
static double costs[SPENDS];

static double held_at(int count, int64_t now_ns) {
  double held = 0;
  while (count-- > 0 && times_ns[count] > now_ns - PERIOD_NS) held += costs[count];
  return held;
}

/* Returns how many spends were made later than they could have been. */
static int spend_at_random(size_t memory) {
  weir_budget budget;
  weir_quota quota;
  weir_budget_init(&budget, memory);
  assert_true(weir_quota_init(&quota, &budget, AMOUNT, PERIOD_NS));
  int late = 0;
  int64_t now_ns = 0;
  for (int i = 0; i < SPENDS; i++) {
    now_ns += draw(3) * draw(20);
    costs[i] = (double)draw(draw(20) == 0 ? AMOUNT + 1 : 4);
    int64_t due_ns = weir_quota_due(&quota, now_ns, costs[i]);
    assert_true(held_at(i, due_ns) + costs[i] <= AMOUNT);
    late += due_ns > now_ns && held_at(i, due_ns - 1) + costs[i] <= AMOUNT;
    times_ns[i] = now_ns = due_ns;
    assert_int_equal(weir_quota_due(&quota, now_ns, costs[i]), now_ns);
    weir_quota_add(&quota, &budget, now_ns + PERIOD_NS, costs[i]);
  }
  weir_quota_free(&quota, &budget);
  assert_int_equal(budget.used, 0);
  weir_budget_close(&budget);
  return late;
}

TEST(is_never_passed_and_never_late) { assert_int_equal(spend_at_random(1 << 20), 0); }

TEST(without_memory_it_is_late_but_never_passed) { assert_true(spend_at_random(256) > 0); }

/* Moves and corrects recent spends, and compares each answer with a plain sum. */
TEST(corrections_and_moves_keep_it_exact) {
  weir_budget budget;
  weir_quota quota;
  weir_budget_init(&budget, 1 << 20);
  assert_true(weir_quota_init(&quota, &budget, AMOUNT, PERIOD_NS));
  int64_t now_ns = 0;
  for (int i = 0; i < SPENDS; i++) {
    now_ns += draw(40);
    costs[i] = (double)draw(8);
    int64_t due_ns = weir_quota_due(&quota, now_ns, costs[i]);
    double held = costs[i];
    double held_just_before = costs[i];
    for (int j = 0; j < i; j++) {
      held += times_ns[j] + PERIOD_NS > due_ns ? costs[j] : 0;
      held_just_before += times_ns[j] + PERIOD_NS >= due_ns ? costs[j] : 0;
    }
    assert_true(held <= AMOUNT && (due_ns == now_ns || held_just_before > AMOUNT));
    times_ns[i] = now_ns = due_ns;
    weir_quota_add(&quota, &budget, now_ns + PERIOD_NS, costs[i]);
    int changed = i - (int)draw(10);
    if (changed < 0 || times_ns[changed] + PERIOD_NS <= now_ns) continue;
    weir_quota_add(&quota, &budget, times_ns[changed] + PERIOD_NS, -costs[changed]);
    times_ns[changed] += draw(2) * draw(200);
    costs[changed] = (double)draw(12);
    weir_quota_add(&quota, &budget, times_ns[changed] + PERIOD_NS, costs[changed]);
  }
  weir_quota_free(&quota, &budget);
  weir_budget_close(&budget);
}

TEST(fractions_add_up) {
  weir_budget budget;
  weir_quota quota;
  weir_budget_init(&budget, 1 << 20);
  assert_true(weir_quota_init(&quota, &budget, 0.3, PERIOD_NS));
  for (int64_t i = 0; i < 30000; i++) {
    int64_t now_ns = weir_quota_due(&quota, i == 0 ? 0 : (i - 1) / 3 * PERIOD_NS, 0.1);
    assert_int_equal(now_ns, i / 3 * PERIOD_NS);
    weir_quota_due(&quota, now_ns, 0.1);
    weir_quota_add(&quota, &budget, now_ns + PERIOD_NS, 0.1);
  }
  weir_quota_free(&quota, &budget);
  weir_budget_close(&budget);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(is_never_passed_and_never_late),
      cmocka_unit_test(without_memory_it_is_late_but_never_passed),
      cmocka_unit_test(corrections_and_moves_keep_it_exact),
      cmocka_unit_test(fractions_add_up),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
