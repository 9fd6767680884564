/* Which rows of a resume file may hold an identity.
 *
 * An index in the file would turn each append into a write at a random place, and a push could not
 * ask it without waiting. This one keeps 40 bits of each identity, in about 12 bytes a row. */
#ifndef SQLITE_INDEX_H
#define SQLITE_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { IDENTITY_SIZE = 32, MAX_CANDIDATES = 4, SHARDS = 256 };

typedef struct index_entry {
  uint32_t bits;
  uint32_t row; /* 0 if the entry is vacant */
} index_entry;

/* Open addressing. Each shard grows by itself, so growth never needs the whole index twice. */
typedef struct index_shard {
  index_entry *entries;
  uint32_t count, capacity;
} index_shard;

/* Empty when zeroed. */
typedef struct row_index {
  index_shard shards[SHARDS];
  size_t bytes;
} row_index;

/* Returns how many rows it has put in `rows`. With none, the identity is certainly not kept. */
int index_find(const row_index *self, const unsigned char *identity, uint32_t rows[MAX_CANDIDATES]);

/* Notes that the row, from 1 on, holds this identity. False if there is no memory. */
bool index_add(row_index *self, const unsigned char *identity, uint32_t row);

/* Frees the entries, and leaves the index empty. */
void index_free(row_index *self);

#endif
