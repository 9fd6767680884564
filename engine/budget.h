/* One counter for all memory that weir answers for, and the allocator behind it.
 * Loop thread only. */
#ifndef WEIR_BUDGET_H
#define WEIR_BUDGET_H

#include <stdbool.h>
#include <stddef.h>

enum { WEIR_SIZE_CLASSES = 64 };

typedef struct weir_budget {
  size_t used; /* bytes, with malloc's overhead */
  size_t cap;
  size_t watermark;       /* growth up to here needs no further check */
  size_t alarm_at;        /* growth past this sets `alarmed` */
  unsigned reserve_users; /* while there is one, the last of the cap is granted too */
  unsigned refusals;      /* blocks that were not given, so far */
  bool alarmed;           /* a full collection is due */
  bool tight;             /* the last one left more than three quarters in use */
  void (*on_alarm)(struct weir_budget *budget); /* optional; runs inside the allocator */

  size_t cache_room; /* bytes that the free lists may still take; 0 bypasses them */
  void *free_lists[WEIR_SIZE_CLASSES];
} weir_budget;

void weir_budget_init(weir_budget *budget, size_t cap);

/* Counts memory that the caller got elsewhere. False, and nothing counted, at the cap. */
bool weir_budget_charge(weir_budget *budget, size_t size);
void weir_budget_refund(weir_budget *budget, size_t size);

/* NULL at the cap, or if the system has no memory. `size` is not 0. */
void *weir_budget_alloc(weir_budget *budget, size_t size);
void weir_budget_free(weir_budget *budget, void *block, size_t size);

/* As realloc. Shrinking never fails. */
void *weir_budget_resize(weir_budget *budget, void *block, size_t old_size, size_t size);

/* Between these, cleanups and error reports may use the part of the cap that tasks may not. */
void weir_budget_open_reserve(weir_budget *budget);
void weir_budget_close_reserve(weir_budget *budget);

/* Call after a full collection: sets `tight` and the next alarm. */
void weir_budget_collected(weir_budget *budget);

/* Whether the last collection's verdict still stands. */
static inline bool weir_budget_tight(const weir_budget *budget) {
  return budget->tight && budget->used > budget->cap / 4 * 3;
}

/* Gives the free lists back to the system. */
void weir_budget_trim(weir_budget *budget);

#endif
