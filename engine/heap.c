#include "heap.h"

#include "hints.h"

/* Joins two trees. The result's own `next` and `prev` are left to the caller. */
static weir_node *meld(weir_node *a, weir_node *b) {
  if (!a || !b) return a ? a : b;
  weir_node *parent = weir_node_least(a, b);
  weir_node *child = parent == a ? b : a;
  child->prev = parent;
  child->next = parent->child;
  if (child->next) child->next->prev = child;
  parent->child = child;
  return parent;
}

/* Melds siblings in pairs from the left, then the pairs from the right. */
static weir_node *meld_siblings(weir_node *first) {
  weir_node *pairs = NULL;
  while (first) {
    weir_node *second = first->next;
    weir_node *rest = second ? second->next : NULL;
    weir_node *pair = meld(first, second);
    pair->next = pairs;
    pairs = pair;
    first = rest;
  }
  weir_node *tree = NULL;
  while (pairs) {
    weir_node *rest = pairs->next;
    tree = meld(tree, pairs);
    pairs = rest;
  }
  return tree;
}

static void tree_add(weir_heap *heap, weir_node *tree) {
  heap->root = meld(heap->root, tree);
  if (!heap->root) return;
  heap->root->next = NULL;
  heap->root->prev = heap->root; /* so that a lone root counts as linked */
}

WEIR_OUT_OF_LINE static void tree_remove(weir_heap *heap, weir_node *node) {
  if (node == heap->root) {
    heap->root = NULL;
  } else {
    *(node->prev->child == node ? &node->prev->child : &node->prev->next) = node->next;
    if (node->next) node->next->prev = node->prev;
  }
  tree_add(heap, meld_siblings(node->child));
}

static void run_add(weir_heap *heap, weir_node *node, weir_node *prev, weir_node *next) {
  node->child = node;
  node->prev = prev;
  node->next = next;
  *(prev ? &prev->next : &heap->head) = node;
  *(next ? &next->prev : &heap->tail) = node;
}

/* Moves the run's last node to the tree: one far deadline must not spoil the run for good. */
static void evict_tail(weir_heap *heap) {
  weir_node *tail = heap->tail;
  weir_heap_remove(heap, tail);
  tree_add(heap, tail);
}

static bool extends_run(const weir_heap *heap, weir_rank rank) {
  return !heap->tail || !weir_rank_before(rank, heap->tail->rank);
}

WEIR_OUT_OF_LINE static void insert_out_of_order(weir_heap *heap, weir_node *node) {
  if (weir_rank_before(node->rank, heap->head->rank)) {
    run_add(heap, node, NULL, heap->head);
    return;
  }
  evict_tail(heap);
  if (extends_run(heap, node->rank)) {
    run_add(heap, node, heap->tail, NULL);
  } else {
    node->child = NULL;
    tree_add(heap, node);
  }
}

void weir_heap_insert(weir_heap *heap, weir_node *node, weir_rank rank) {
  node->rank = rank;
  if (WEIR_LIKELY(extends_run(heap, rank))) {
    run_add(heap, node, heap->tail, NULL);
  } else {
    insert_out_of_order(heap, node);
  }
}

void weir_heap_remove(weir_heap *heap, weir_node *node) {
  if (node->child == node) {
    *(node->prev ? &node->prev->next : &heap->head) = node->next;
    *(node->next ? &node->next->prev : &heap->tail) = node->prev;
  } else {
    tree_remove(heap, node);
  }
  node->prev = node->child = NULL;
}
