/* A sampling heap profile: which tasks allocated the blocks that are still in use. It finds the
 * task that fills a table which others can reach too. The table has a fixed size, outside the
 * budget, and the choice of samples is the same in every run. */
#ifndef BINDINGS_MEMORY_SAMPLES_H
#define BINDINGS_MEMORY_SAMPLES_H

#include <stddef.h>
#include <stdint.h>

/* A cap's worth of memory has about a quarter as many samples as there are slots. */
enum { SAMPLE_SLOT_BITS = 12, SAMPLE_SLOTS = 1 << SAMPLE_SLOT_BITS };

typedef struct sample {
  const void *block; /* NULL in a free slot */
  size_t bytes;      /* that it stands for */
  int64_t task_id;
} sample;

typedef struct samples {
  size_t interval;   /* mean bytes between samples */
  size_t until_next; /* bytes */
  uint32_t random_state;
  size_t count;
  sample slots[SAMPLE_SLOTS];
} samples;

/* An empty profile, with an interval that suits this cap. NULL if there is no memory. */
samples *samples_new(size_t cap);

/* Frees the profile, which may be NULL. */
void samples_free(samples *self);

/* Call for each block that a task has allocated. A few of them are kept as samples. */
void samples_note(samples *self, const void *block, size_t size, int64_t task_id);

/* Call for each block that has been freed or moved. */
void samples_forget(samples *self, const void *block);

/* The bytes that one task's samples stand for. It looks at every slot. */
size_t samples_total(const samples *self, int64_t task_id);

#endif
