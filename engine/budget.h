/* One counter for all memory that weir answers for, and the allocator behind it.
 * Loop thread only.
 *
 * Whoever asks for memory at the cap need not be the one that has used it up. So the host may allow
 * an overdraft, which lasts until it can find and stop the task that holds the most. */
#ifndef WEIR_BUDGET_H
#define WEIR_BUDGET_H

#include "slab.h"

typedef struct weir_budget {
  size_t used; /* bytes, with what rounding and malloc add */
  size_t cap;
  bool cap_is_provisional;
  size_t watermark;         /* growth up to here needs no further check */
  size_t alarm_at;          /* growth past this sets `alarmed` */
  size_t live;              /* what the last full collection left */
  size_t largest_overdrawn; /* the largest overdraft since that collection */
  unsigned reserve_users;   /* while there is one, the last of the cap is granted too */
  unsigned refusals;        /* blocks that were not given, so far */
  bool alarmed;             /* a full collection is due */
  bool tight;               /* the last collection left over three quarters in use */

  /* Optional callbacks, which run inside the allocator. */
  void (*on_alarm)(struct weir_budget *budget, bool at_cap);     /* at the cap, on every request */
  bool (*may_overdraw)(struct weir_budget *budget, size_t size); /* for whoever is running */

  weir_slabs slabs;
} weir_budget;

/* Sets up an empty budget. A cap of 0 means half of what the machine allows, which is looked up
 * only once it matters. */
void weir_budget_init(weir_budget *budget, size_t cap);

/* The cap in bytes. The first call may look up the machine's memory. */
size_t weir_budget_cap(weir_budget *budget);

/* Returns the slabs to the system. Every block must have been freed. */
void weir_budget_close(weir_budget *budget);

/* The cap less the reserve. Tasks that pass it are overdrawn. */
size_t weir_budget_ceiling(const weir_budget *budget);

/* Counts memory that the caller got elsewhere. False, and nothing counted, at the cap. The host
 * cannot see who holds such memory, so only a small charge may overdraw. */
bool weir_budget_charge(weir_budget *budget, size_t size);

/* Takes back all or part of what weir_budget_charge has counted. */
void weir_budget_refund(weir_budget *budget, size_t size);

#ifdef WEIR_SANITIZED
enum { WEIR_MAX_SMALL_BLOCK = 0 }; /* a recycled block would hide a use after free */
#else
enum { WEIR_MAX_SMALL_BLOCK = WEIR_SLAB_MAX_BLOCK };
#endif

/* Rounds a size up to the slabs' grain. */
static inline size_t weir_budget_round(size_t size) {
  return (size + WEIR_SLAB_GRAIN - 1) & ~(size_t)(WEIR_SLAB_GRAIN - 1);
}

/* The slow path of weir_budget_alloc. Call that instead. */
void *weir_budget_alloc_slowly(weir_budget *budget, size_t size);

/* The slow path of weir_budget_free. Call that instead. */
void weir_budget_free_large(weir_budget *budget, void *block, size_t size);

/* Allocates `size` bytes, which is not 0. NULL at the cap, or if the system has no memory. */
static inline void *weir_budget_alloc(weir_budget *budget, size_t size) {
  size_t rounded = weir_budget_round(size);
  if (size > WEIR_MAX_SMALL_BLOCK || budget->used + rounded > budget->watermark ||
      !weir_slabs_has_free(&budget->slabs, rounded)) {
    return weir_budget_alloc_slowly(budget, size);
  }
  budget->used += rounded;
  return weir_slabs_take(&budget->slabs, rounded);
}

/* Frees a block, which may be NULL. `size` is the size that it was allocated with. */
static inline void weir_budget_free(weir_budget *budget, void *block, size_t size) {
  if (!block) return;
  if (size > WEIR_MAX_SMALL_BLOCK) {
    weir_budget_free_large(budget, block, size);
  } else {
    budget->used -= weir_budget_round(size);
    weir_slabs_give(&budget->slabs, block, weir_budget_round(size));
  }
}

/* As realloc. The cap never keeps a block from shrinking. */
void *weir_budget_resize(weir_budget *budget, void *block, size_t old_size, size_t size);

/* Lets allocations use the last part of the cap, which is kept for cleanups and error reports.
 * Calls nest. */
void weir_budget_open_reserve(weir_budget *budget);

/* Undoes one weir_budget_open_reserve. */
void weir_budget_close_reserve(weir_budget *budget);

/* Makes a full collection due. */
void weir_budget_raise_alarm(weir_budget *budget, bool at_cap);

/* Call after a full collection: sets `tight` and the next alarm. */
void weir_budget_collected(weir_budget *budget);

/* Whether over three quarters of the cap was in use after the last collection, and still is. */
static inline bool weir_budget_tight(const weir_budget *budget) {
  return budget->tight && budget->used > budget->cap / 4 * 3;
}

/* Gives what has been freed back to the system. */
void weir_budget_trim(weir_budget *budget);

#endif
