#include "samples.h"

#include <stdlib.h>

enum { MAX_SAMPLES = SAMPLE_SLOTS / 4 * 3 };

samples *samples_new(size_t cap) {
  samples *self = calloc(1, sizeof *self);
  if (self) self->until_next = self->interval = cap / (SAMPLE_SLOTS / 4);
  return self;
}

void samples_free(samples *self) { free(self); }

static size_t home_of(const void *block) {
  return (size_t)((uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SAMPLE_SLOT_BITS));
}

static size_t after(size_t slot) { return (slot + 1) % SAMPLE_SLOTS; }

static size_t distance(size_t from, size_t to) { return (to - from) % SAMPLE_SLOTS; }

/* The slot that has the block, or else the free one where it would go. */
static size_t find(const samples *self, const void *block) {
  size_t slot = home_of(block);
  while (self->slots[slot].block && self->slots[slot].block != block) slot = after(slot);
  return slot;
}

/* A fixed gap could fall into step with a loop, and only ever meet its garbage. */
static size_t draw_gap(samples *self) {
  self->random_state = self->random_state * 1664525U + 1013904223U;
  return self->interval / 2 + (size_t)((double)self->interval * self->random_state * 0x1p-32);
}

void samples_note(samples *self, const void *block, size_t size, int64_t task_id) {
  if (size < self->interval) {
    if (size < self->until_next) {
      self->until_next -= size;
      return;
    }
    size_t beyond = size - self->until_next;
    size_t gap = draw_gap(self);
    self->until_next = gap > beyond ? gap - beyond : 0;
    size = self->interval;
  }
  if (self->count == MAX_SAMPLES) return;
  sample *slot = &self->slots[find(self, block)];
  self->count += !slot->block;
  *slot = (sample){.block = block, .bytes = size, .task_id = task_id};
}

void samples_forget(samples *self, const void *block) {
  size_t hole = find(self, block);
  if (!self->slots[hole].block) return;
  /* Later entries move back, so that no search stops at the hole. */
  for (size_t slot = after(hole); self->slots[slot].block; slot = after(slot)) {
    if (distance(home_of(self->slots[slot].block), slot) < distance(hole, slot)) continue;
    self->slots[hole] = self->slots[slot];
    hole = slot;
  }
  self->slots[hole].block = NULL;
  self->count--;
}

size_t samples_total(const samples *self, int64_t task_id) {
  size_t total = 0;
  for (const sample *slot = self->slots; slot < self->slots + SAMPLE_SLOTS; slot++) {
    if (slot->block && slot->task_id == task_id) total += slot->bytes;
  }
  return total;
}
