/* Small blocks, cut from pages that each hold one size. Tasks and coroutines come and go by the
 * million, and here that takes a few instructions and no header. A page that empties can serve any
 * size next, or go back to the system. */
#ifndef WEIR_SLAB_H
#define WEIR_SLAB_H

#include <stdint.h>

#include "list.h"

enum { WEIR_SLAB_GRAIN = 16, WEIR_SLAB_MAX_BLOCK = 1024, WEIR_SLAB_PAGE = 32 << 10 };

/* Begins each page, which is aligned to its size. */
typedef struct weir_page {
  weir_list link; /* among those of its size, unless it is full; or among the idle */
  void *free;     /* blocks, each of which begins with the next */
  char *uncut;
  size_t used;
  struct weir_page *older_region; /* in the first page of a region */
} weir_page;

typedef struct weir_slabs {
  weir_page *current[WEIR_SLAB_MAX_BLOCK / WEIR_SLAB_GRAIN + 1];  /* by size; never NULL */
  weir_list with_room[WEIR_SLAB_MAX_BLOCK / WEIR_SLAB_GRAIN + 1]; /* others with a free block */
  weir_page none;                                                 /* has no block */
  weir_list idle, returned; /* empty pages: in memory, and given back */
  size_t idle_bytes;
  weir_page *newest_region;
  size_t regions, pages_left; /* in the newest */
} weir_slabs;

/* Sets up slabs that have no page yet. */
void weir_slabs_init(weir_slabs *slabs);

/* Gives the idle pages back to the system. */
void weir_slabs_trim(weir_slabs *slabs);

/* Frees all blocks at once. */
void weir_slabs_close(weir_slabs *slabs);

/* The slow path of weir_slabs_take. Call that instead. */
void *weir_slabs_refill(weir_slabs *slabs, size_t size);

/* The slow path of weir_slabs_give, for a page that was full or is now empty. */
void weir_slabs_relist_page(weir_slabs *slabs, weir_page *page, size_t size);

/* Whether the next weir_slabs_take is certain and quick. */
static inline bool weir_slabs_has_free(const weir_slabs *slabs, size_t size) {
  return slabs->current[size / WEIR_SLAB_GRAIN]->free != NULL;
}

/* Allocates a block. `size` is a multiple of the grain, up to WEIR_SLAB_MAX_BLOCK. NULL if there
 * is no memory. */
static inline void *weir_slabs_take(weir_slabs *slabs, size_t size) {
  weir_page *page = slabs->current[size / WEIR_SLAB_GRAIN];
  void **block = page->free;
  if (!block) return weir_slabs_refill(slabs, size);
  page->free = *block;
  page->used++;
  return block;
}

/* Frees a block. `size` is the size that it was taken with. */
static inline void weir_slabs_give(weir_slabs *slabs, void *block, size_t size) {
  weir_page *page = (weir_page *)(void *)((char *)block - (uintptr_t)block % WEIR_SLAB_PAGE);
  void *next = *(void **)block = page->free;
  page->free = block;
  if (--page->used == 0 || !next) weir_slabs_relist_page(slabs, page, size);
}

#endif
