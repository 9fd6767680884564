/* An intrusive priority queue, least rank first.
 *
 * Deadlines and tasks mostly arrive in order, so nodes that extend a sorted run at either end stay
 * in a plain list and cost O(1). The rest go to a pairing heap, at O(log n) amortised. */
#ifndef WEIR_HEAP_H
#define WEIR_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct weir_rank {
  int64_t major, minor;
} weir_rank;

/* A zeroed node is in no heap. */
typedef struct weir_node {
  struct weir_node *next;  /* in the run; in the tree, the next sibling */
  struct weir_node *prev;  /* in the run; in the tree, the sibling before or else the parent */
  struct weir_node *child; /* in the tree, the first child; in the run, the node itself */
  weir_rank rank;
} weir_node;

/* A zeroed heap is empty. */
typedef struct weir_heap {
  weir_node *head, *tail; /* the sorted run */
  weir_node *root;        /* the tree */
} weir_heap;

/* Whether `a` is less than `b`, by `major` and then by `minor`. */
static inline bool weir_rank_before(weir_rank a, weir_rank b) {
  return a.major < b.major || (a.major == b.major && a.minor < b.minor);
}

/* The lesser of two nodes, of which either may be NULL. */
static inline weir_node *weir_node_least(weir_node *a, weir_node *b) {
  return !b || (a && !weir_rank_before(b->rank, a->rank)) ? a : b;
}

/* The node of least rank, or NULL. */
static inline weir_node *weir_heap_first(const weir_heap *heap) {
  return weir_node_least(heap->head, heap->root);
}

/* Zero if the heap has no node. Several of these can be tested with one branch. */
static inline uintptr_t weir_heap_bits(const weir_heap *heap) {
  return (uintptr_t)heap->head | (uintptr_t)heap->root;
}

/* Whether the heap has no node. */
static inline bool weir_heap_empty(const weir_heap *heap) { return !weir_heap_bits(heap); }

/* Whether the node is in a heap. */
static inline bool weir_node_linked(const weir_node *node) { return node->prev || node->child; }

/* Adds a node that is in no heap. Never allocates. */
void weir_heap_insert(weir_heap *heap, weir_node *node, weir_rank rank);

/* Removes a node, which must be in `heap`. */
void weir_heap_remove(weir_heap *heap, weir_node *node);

/* Removes `head`, the first node of the sorted run, which is not empty. */
static inline void weir_heap_shift_run(weir_heap *heap) {
  weir_node *first = heap->head;
  weir_node *second = heap->head = first->next;
  first->child = NULL;
  *(second ? &second->prev : &heap->tail) = NULL;
}

#endif
