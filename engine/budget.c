#include "budget.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Size classes are malloc's own chunks, so a class wastes nothing that malloc would not. */
enum { GRAIN = 16, HEADER = sizeof(size_t), LARGEST_RESERVE = 1 << 20 };

#ifdef WEIR_SANITIZED
enum { CACHE_SIZE = 0 }; /* a recycled block would hide a use after free */
#else
enum { CACHE_SIZE = 2 << 20 };
#endif

static size_t chunk_size(size_t size) { return (size + HEADER + GRAIN - 1) & ~(size_t)(GRAIN - 1); }

static bool is_small(size_t chunk) { return chunk / GRAIN < WEIR_SIZE_CLASSES; }

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static size_t ceiling(const weir_budget *budget) {
  return budget->cap - (budget->reserve_users ? 0 : least(budget->cap / 16, LARGEST_RESERVE));
}

static void set_watermark(weir_budget *budget) {
  budget->watermark = least(ceiling(budget), budget->alarmed ? SIZE_MAX : budget->alarm_at);
}

void weir_budget_init(weir_budget *budget, size_t cap) {
  *budget = (weir_budget){.cap = least(cap, SIZE_MAX / 4), .cache_room = CACHE_SIZE};
  weir_budget_collected(budget);
}

static bool may_pass_watermark(weir_budget *budget, size_t size) {
  if (!budget->alarmed) {
    budget->alarmed = true;
    set_watermark(budget);
    if (budget->on_alarm) budget->on_alarm(budget);
  }
  return size <= budget->cap && budget->used + size <= ceiling(budget);
}

bool weir_budget_charge(weir_budget *budget, size_t size) {
  bool passes = size > SIZE_MAX / 2 || budget->used + size > budget->watermark;
  if (passes && !may_pass_watermark(budget, size)) return false;
  budget->used += size;
  return true;
}

void weir_budget_refund(weir_budget *budget, size_t size) {
  assert(size <= budget->used);
  budget->used -= size;
}

/* `charged` is taken back. */
static void *refuse(weir_budget *budget, size_t charged) {
  budget->used -= charged;
  budget->refusals++;
  return NULL;
}

void *weir_budget_alloc(weir_budget *budget, size_t size) {
  size_t chunk = chunk_size(size);
  if (chunk < size || !weir_budget_charge(budget, chunk)) return refuse(budget, 0);
  void **block = is_small(chunk) ? budget->free_lists[chunk / GRAIN] : NULL;
  if (block) {
    budget->free_lists[chunk / GRAIN] = *block;
    budget->cache_room += chunk;
    return block;
  }
  block = malloc(CACHE_SIZE ? chunk - HEADER : size);
  return block ? block : refuse(budget, chunk);
}

void weir_budget_free(weir_budget *budget, void *block, size_t size) {
  if (!block) return;
  size_t chunk = chunk_size(size);
  budget->used -= chunk;
  if (is_small(chunk) && chunk <= budget->cache_room) {
    *(void **)block = budget->free_lists[chunk / GRAIN];
    budget->free_lists[chunk / GRAIN] = block;
    budget->cache_room -= chunk;
  } else {
    free(block);
  }
}

void *weir_budget_resize(weir_budget *budget, void *block, size_t old_size, size_t size) {
  if (!block) return weir_budget_alloc(budget, size);
  size_t old_chunk = chunk_size(old_size);
  size_t chunk = chunk_size(size);
  if (size <= old_size) {
    void *shrunk = realloc(block, chunk - HEADER);
    budget->used -= old_chunk - chunk;
    return shrunk ? shrunk : block;
  }
  if (is_small(old_chunk)) {
    void *moved = weir_budget_alloc(budget, size);
    if (!moved) return NULL;
    memcpy(moved, block, old_size);
    weir_budget_free(budget, block, old_size);
    return moved;
  }
  if (chunk < size || !weir_budget_charge(budget, chunk - old_chunk)) return refuse(budget, 0);
  void *grown = realloc(block, chunk - HEADER);
  return grown ? grown : refuse(budget, chunk - old_chunk);
}

void weir_budget_open_reserve(weir_budget *budget) {
  budget->reserve_users++;
  set_watermark(budget);
}

void weir_budget_close_reserve(weir_budget *budget) {
  assert(budget->reserve_users > 0);
  budget->reserve_users--;
  set_watermark(budget);
}

void weir_budget_collected(weir_budget *budget) {
  size_t soft_level = budget->cap / 4 * 3;
  /* A step of growth between collections keeps their cost in proportion to the work. */
  size_t next_step = budget->used + budget->cap / 16;
  budget->tight = budget->used > soft_level;
  budget->alarm_at = next_step > soft_level ? next_step : soft_level;
  budget->alarmed = false;
  set_watermark(budget);
}

void weir_budget_trim(weir_budget *budget) {
  for (size_t size_class = 0; size_class < WEIR_SIZE_CLASSES; size_class++) {
    for (void **block; (block = budget->free_lists[size_class]);) {
      budget->free_lists[size_class] = *block;
      budget->cache_room += size_class * GRAIN;
      free(block);
    }
  }
}
