#include "index.h"

#include <stdlib.h>
#include <string.h>

static uint32_t bits_of(const unsigned char *identity) {
  uint32_t bits = 0;
  memcpy(&bits, identity + 1, sizeof bits);
  return bits;
}

static uint32_t home_of(const index_shard *shard, uint32_t bits) {
  return (uint32_t)((uint64_t)bits * shard->capacity >> 32);
}

static uint32_t after(const index_shard *shard, uint32_t at) {
  return at + 1 < shard->capacity ? at + 1 : 0;
}

int index_find(const row_index *self, const unsigned char *identity,
               uint32_t rows[MAX_CANDIDATES]) {
  const index_shard *shard = &self->shards[identity[0]];
  if (shard->count == 0) return 0;
  uint32_t bits = bits_of(identity);
  int found = 0;
  for (uint32_t at = home_of(shard, bits); shard->entries[at].row && found < MAX_CANDIDATES;
       at = after(shard, at)) {
    if (shard->entries[at].bits == bits) rows[found++] = shard->entries[at].row;
  }
  return found;
}

static void place(index_shard *shard, index_entry entry) {
  uint32_t at = home_of(shard, entry.bits);
  while (shard->entries[at].row) at = after(shard, at);
  shard->entries[at] = entry;
  shard->count++;
}

static bool grow(row_index *self, index_shard *shard) {
  index_shard larger = {.capacity = shard->capacity + shard->capacity / 2 + 16};
  larger.entries = calloc(larger.capacity, sizeof(index_entry));
  if (!larger.entries) return false;
  for (uint32_t at = 0; at < shard->capacity; at++) {
    if (shard->entries[at].row) place(&larger, shard->entries[at]);
  }
  self->bytes += (larger.capacity - shard->capacity) * sizeof(index_entry);
  free(shard->entries);
  *shard = larger;
  return true;
}

bool index_add(row_index *self, const unsigned char *identity, uint32_t row) {
  /* Equal tasks that ran side by side each leave a row, and would make one long run of entries. */
  uint32_t rows[MAX_CANDIDATES];
  if (index_find(self, identity, rows) == MAX_CANDIDATES) return true;
  index_shard *shard = &self->shards[identity[0]];
  if (shard->count >= shard->capacity / 5 * 4 && !grow(self, shard)) return false;
  place(shard, (index_entry){bits_of(identity), row});
  return true;
}

void index_free(row_index *self) {
  for (index_shard *shard = self->shards; shard < self->shards + SHARDS; shard++)
    free(shard->entries);
  *self = (row_index){0};
}
