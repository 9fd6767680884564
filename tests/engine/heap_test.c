#include "engine/heap.h"

#include "test.h"

enum { NODES = 200, STEPS = 50000 };

static weir_node *least_by_search(weir_node *nodes) {
  weir_node *least = NULL;
  for (int i = 0; i < NODES; i++) {
    if (weir_node_linked(&nodes[i])) least = weir_node_least(least, &nodes[i]);
  }
  return least;
}

/* `drift` makes ranks rise or fall on the whole, so that the run and the tree are both used. */
static void check_against_search(int64_t drift, int64_t durations) {
  weir_node nodes[NODES] = {0};
  weir_heap heap = {0};
  for (int64_t step = 0; step < STEPS; step++) {
    weir_node *node = draw(3) == 0 ? weir_heap_first(&heap) : &nodes[draw(NODES)];
    if (!node) continue;
    if (weir_node_linked(node)) {
      weir_heap_remove(&heap, node);
      assert_false(weir_node_linked(node));
    } else {
      weir_heap_insert(&heap, node, (weir_rank){step * drift + draw(durations), step});
      assert_true(weir_node_linked(node));
    }
    assert_ptr_equal(weir_heap_first(&heap), least_by_search(nodes));
  }
}

TEST(random_ranks) { check_against_search(0, 1000); }
TEST(few_distinct_ranks) { check_against_search(0, 3); }
TEST(mostly_rising_ranks) { check_against_search(1, 8); }
TEST(mostly_falling_ranks) { check_against_search(-1, 8); }

TEST(one_far_rank_does_not_send_the_rest_to_the_tree) {
  weir_node nodes[NODES] = {0};
  weir_heap heap = {0};
  for (int i = 0; i < NODES; i++) {
    weir_heap_insert(&heap, &nodes[i], (weir_rank){i == 0 ? INT64_MAX : i, 0});
  }
  assert_ptr_equal(heap.root, &nodes[0]);
  assert_null(heap.root->child);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_ranks),
      cmocka_unit_test(few_distinct_ranks),
      cmocka_unit_test(mostly_rising_ranks),
      cmocka_unit_test(mostly_falling_ranks),
      cmocka_unit_test(one_far_rank_does_not_send_the_rest_to_the_tree),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
