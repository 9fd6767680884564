#include "budget.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "platform.h"

enum { MAX_RESERVE = 1 << 20, PROVISIONAL_CAP = 4 << 20, MALLOC_OVERHEAD = 16 };

/* What a block counts for. Sizes that could overflow are beyond any cap. */
static size_t weight(size_t size) {
  if (size <= WEIR_MAX_SMALL_BLOCK) return weir_budget_round(size);
  return size > SIZE_MAX / 2 ? size : weir_budget_round(size) + MALLOC_OVERHEAD;
}

static size_t min_size(size_t a, size_t b) { return a < b ? a : b; }

static size_t max_size(size_t a, size_t b) { return a > b ? a : b; }

size_t weir_budget_ceiling(const weir_budget *budget) {
  return budget->cap - min_size(budget->cap / 16, MAX_RESERVE);
}

/* What is granted without an overdraft. */
static size_t limit(const weir_budget *budget) {
  return budget->reserve_users ? budget->cap : weir_budget_ceiling(budget);
}

static void set_watermark(weir_budget *budget) {
  budget->watermark = min_size(limit(budget), budget->alarmed ? SIZE_MAX : budget->alarm_at);
}

void weir_budget_init(weir_budget *budget, size_t cap) {
  *budget = (weir_budget){.cap = cap ? min_size(cap, SIZE_MAX / 4) : PROVISIONAL_CAP,
                          .cap_is_provisional = !cap};
  weir_slabs_init(&budget->slabs);
  weir_budget_collected(budget);
}

size_t weir_budget_cap(weir_budget *budget) {
  if (budget->cap_is_provisional) {
    budget->cap_is_provisional = false;
    budget->cap = min_size(weir_platform_memory() / 2, SIZE_MAX / 4);
    weir_budget_collected(budget);
  }
  return budget->cap;
}

void weir_budget_close(weir_budget *budget) {
  assert(budget->used == 0);
  weir_slabs_close(&budget->slabs);
}

void weir_budget_raise_alarm(weir_budget *budget, bool at_cap) {
  if (budget->alarmed && !at_cap) return;
  budget->alarmed = true;
  set_watermark(budget);
  if (budget->on_alarm) budget->on_alarm(budget, at_cap);
}

/* `size` is the growth of a block, which then has `whole` bytes. */
static bool grant_overdraft(weir_budget *budget, size_t size, size_t whole) {
  /* Whoever asks for more than all the rest would hold the most. */
  if (whole >= budget->used - (whole - size)) return false;
  /* One long C call must not take it all before the host has had a look. Building a string takes up
   * to three times its size. */
  size_t largest = max_size(size, budget->largest_overdrawn);
  size_t step = max_size(budget->live, budget->cap) + budget->cap / 8 + 3 * largest;
  if (budget->used + size > min_size(step, budget->cap + budget->cap / 2)) return false;
  if (!budget->may_overdraw || !budget->may_overdraw(budget, size)) return false;
  budget->largest_overdrawn = largest;
  return true;
}

static bool may_pass_watermark(weir_budget *budget, size_t size, size_t whole, bool may_overdraw) {
  bool possible = size <= weir_budget_cap(budget);
  if (possible && budget->used + size <= budget->watermark) return true;
  if (possible && budget->used + size <= limit(budget)) {
    weir_budget_raise_alarm(budget, false);
    return true;
  }
  bool granted = possible && may_overdraw && grant_overdraft(budget, size, whole);
  if (!granted || budget->used + size > budget->alarm_at) weir_budget_raise_alarm(budget, true);
  return granted;
}

static bool charge(weir_budget *budget, size_t size, size_t whole, bool may_overdraw) {
  bool passes = size > SIZE_MAX / 2 || budget->used + size > budget->watermark;
  if (passes && !may_pass_watermark(budget, size, whole, may_overdraw)) return false;
  budget->used += size;
  return true;
}

bool weir_budget_charge(weir_budget *budget, size_t size) {
  return charge(budget, size, size, size <= budget->cap / 16);
}

void weir_budget_refund(weir_budget *budget, size_t size) {
  assert(size <= budget->used);
  budget->used -= size;
}

/* Counts a refusal, and takes back the `charged` bytes. */
static void *refuse(weir_budget *budget, size_t charged) {
  budget->used -= charged;
  budget->refusals++;
  return NULL;
}

/* Idle pages can serve no large block, and must not take the process far past its cap. */
static void trim_idle_pages(weir_budget *budget) {
  if (budget->used + budget->slabs.idle_bytes > budget->cap) weir_slabs_trim(&budget->slabs);
}

/* Allocates a block whose `size` has been charged already. */
static void *obtain(weir_budget *budget, size_t size) {
  if (size > WEIR_MAX_SMALL_BLOCK) trim_idle_pages(budget);
  void *block =
      size > WEIR_MAX_SMALL_BLOCK ? malloc(size) : weir_slabs_take(&budget->slabs, weight(size));
  return block ? block : refuse(budget, weight(size));
}

WEIR_OUT_OF_LINE void *weir_budget_alloc_slowly(weir_budget *budget, size_t size) {
  size_t whole = weight(size);
  return charge(budget, whole, whole, true) ? obtain(budget, size) : refuse(budget, 0);
}

WEIR_OUT_OF_LINE void weir_budget_free_large(weir_budget *budget, void *block, size_t size) {
  budget->used -= weight(size);
  free(block);
}

static void *resize_large(weir_budget *budget, void *block, size_t old_size, size_t size) {
  if (size <= old_size) {
    void *shrunk = realloc(block, size);
    budget->used -= weight(old_size) - weight(size);
    return shrunk ? shrunk : block;
  }
  size_t growth = weight(size) - weight(old_size);
  if (!charge(budget, growth, weight(size), true)) return refuse(budget, 0);
  trim_idle_pages(budget);
  void *grown = realloc(block, size);
  return grown ? grown : refuse(budget, growth);
}

WEIR_OUT_OF_LINE void *weir_budget_resize(weir_budget *budget, void *block, size_t old_size,
                                          size_t size) {
  if (!block) return weir_budget_alloc(budget, size);
  if (min_size(size, old_size) > WEIR_MAX_SMALL_BLOCK)
    return resize_large(budget, block, old_size, size);
  if (size <= old_size) budget->used += weight(size);
  void *moved = size <= old_size ? obtain(budget, size) : weir_budget_alloc(budget, size);
  if (!moved) return NULL;
  memcpy(moved, block, min_size(size, old_size));
  weir_budget_free(budget, block, old_size);
  return moved;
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
  budget->live = budget->used;
  budget->largest_overdrawn = 0;
  budget->alarm_at = max_size(next_step, soft_level);
  size_t ceiling = weir_budget_ceiling(budget);
  if (budget->used <= ceiling) budget->alarm_at = min_size(budget->alarm_at, ceiling);
  budget->alarmed = false;
  set_watermark(budget);
}

void weir_budget_trim(weir_budget *budget) {
  weir_slabs_trim(&budget->slabs);
  weir_platform_trim_heap();
}
