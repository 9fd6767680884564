#include "engine/budget.h"

#include <string.h>

#include "test.h"

enum { CAP = 1 << 20, BLOCKS = 300 };

TEST(blocks_keep_their_contents_and_the_count_returns_to_zero) {
  weir_budget budget;
  weir_budget_init(&budget, CAP);
  unsigned char *blocks[BLOCKS] = {0};
  size_t sizes[BLOCKS] = {0};
  int refusals = 0;
  for (int step = 0; step < 30000; step++) {
    int64_t i = draw(BLOCKS);
    size_t size = (size_t)draw(draw(8) == 0 ? 100000 : 1100) + 1;
    unsigned char *resized = weir_budget_resize(&budget, blocks[i], sizes[i], size);
    assert_true(budget.used <= CAP);
    if (step % 1000 == 0) weir_budget_trim(&budget);
    if (!resized) {
      assert_true(size > sizes[i]);
      refusals++;
      continue;
    }
    if (sizes[i]) assert_int_equal(resized[(size < sizes[i] ? size : sizes[i]) - 1], i & 0xFF);
    blocks[i] = memset(resized, (int)i, size);
    sizes[i] = size;
  }
  for (int i = 0; i < BLOCKS; i++) weir_budget_free(&budget, blocks[i], sizes[i]);
  assert_true(refusals > 0);
  assert_int_equal(budget.used, 0);
  weir_budget_close(&budget);
}

TEST(pages_that_empty_serve_another_size) {
  enum { COUNT = 100000 };
  static void *blocks[COUNT];
  weir_slabs slabs;
  weir_slabs_init(&slabs);
  size_t regions = 0;
  for (size_t size = 128; size >= 64; size -= WEIR_SLAB_GRAIN) {
    for (int i = 0; i < COUNT; i++) blocks[i] = memset(weir_slabs_take(&slabs, size), i, size);
    if (regions == 0) regions = slabs.regions;
    for (int64_t step = 0; step < COUNT; step++) {
      int64_t i = step * 7919 % COUNT;
      assert_int_equal(((unsigned char *)blocks[i])[0], i & 0xFF);
      assert_int_equal(((unsigned char *)blocks[i])[size - 1], i & 0xFF);
      weir_slabs_give(&slabs, blocks[i], size);
    }
    if (size == 96) weir_slabs_trim(&slabs);
  }
  assert_int_equal(slabs.regions, regions);
  weir_slabs_close(&slabs);
}

TEST(the_reserve_is_inside_the_cap) {
  weir_budget budget;
  weir_budget_init(&budget, CAP);
  assert_true(weir_budget_charge(&budget, CAP - CAP / 16));
  assert_false(weir_budget_charge(&budget, 1));
  weir_budget_open_reserve(&budget);
  assert_true(weir_budget_charge(&budget, CAP / 16));
  assert_false(weir_budget_charge(&budget, 1));
  assert_false(weir_budget_charge(&budget, SIZE_MAX));
  assert_null(weir_budget_alloc(&budget, SIZE_MAX));
}

static bool allow(weir_budget *budget, size_t size) {
  (void)budget;
  (void)size;
  return true;
}

TEST(an_overdraft_grows_by_steps_up_to_half_of_the_cap) {
  weir_budget budget;
  weir_budget_init(&budget, CAP);
  budget.may_overdraw = allow;
  assert_true(weir_budget_charge(&budget, CAP / 4 * 3));
  assert_null(weir_budget_alloc(&budget, CAP / 4 * 3)); /* as much as all the rest */
  assert_false(weir_budget_charge(&budget, CAP / 4));   /* a large charge */
  while (weir_budget_charge(&budget, 16)) continue;
  assert_in_range(budget.used, CAP + CAP / 8, CAP + CAP / 8 + 64);
  for (int i = 0; i < 8; i++) {
    weir_budget_collected(&budget);
    while (weir_budget_charge(&budget, 16)) continue;
  }
  assert_int_equal(budget.used, CAP + CAP / 2);
}

TEST(memory_is_tight_only_if_a_collection_did_not_help) {
  weir_budget budget;
  weir_budget_init(&budget, CAP);
  weir_budget_charge(&budget, CAP / 4 * 3);
  assert_false(budget.alarmed);
  weir_budget_charge(&budget, 1);
  assert_true(budget.alarmed);
  assert_false(weir_budget_tight(&budget));
  weir_budget_collected(&budget);
  assert_true(weir_budget_tight(&budget));
  weir_budget_charge(&budget, 1);
  assert_false(budget.alarmed);
  weir_budget_refund(&budget, 2);
  assert_false(weir_budget_tight(&budget));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(blocks_keep_their_contents_and_the_count_returns_to_zero),
      cmocka_unit_test(pages_that_empty_serve_another_size),
      cmocka_unit_test(the_reserve_is_inside_the_cap),
      cmocka_unit_test(an_overdraft_grows_by_steps_up_to_half_of_the_cap),
      cmocka_unit_test(memory_is_tight_only_if_a_collection_did_not_help),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
