/* The state of memory/. base/runtime.h says how the floors share one pointer. */
#ifndef BINDINGS_MEMORY_FLOOR_H
#define BINDINGS_MEMORY_FLOOR_H

#include "bindings/task/floor.h"
#include "samples.h"

/* See overdraft.h. All zero while memory is not overdrawn. */
typedef struct overdraft {
  size_t level;       /* in use when the overdraft began, or when a task was last blamed for it */
  size_t reviewed;    /* in use at the last review */
  int64_t refused_id; /* of a task that may not overdraw */
  bool refuses_main, refuses_all;
} overdraft;

typedef struct memory_floor {
  task_floor below;
  overdraft overdraft;
  samples *samples;      /* only near the cap, else NULL */
  size_t call_allowance; /* bytes; see allocate_for_call in memory.c */
  bool measuring;        /* holdings.c is walking the heap, and may overdraw */
} memory_floor;

/* This floor's part of the runtime. */
static inline memory_floor *memory_floor_of(const runtime *rt) { return (memory_floor *)rt; }

#endif
