/* Measures how much memory each begun task holds. */
#ifndef BINDINGS_MEMORY_HOLDINGS_H
#define BINDINGS_MEMORY_HOLDINGS_H

#include "bindings/base/runtime.h"

/* Both amounts are estimates, in bytes. */
typedef struct holding {
  weir_task *task;
  int64_t id;
  size_t alone; /* what it can reach, and neither the globals nor another begun task can */
  size_t grown; /* what it has allocated near the cap and is still in use, by anyone */
} holding;

typedef struct holdings {
  holding *list; /* the caller frees it */
  size_t count;
  size_t grown_by_ended; /* tasks that have finished */
} holdings;

/* Call it right after a full collection, from the hook or between tasks. It takes time in
 * proportion to the heap, and up to an eighth of that in memory outside the budget. If the system
 * has too little, the list is empty or the amounts are too low. Never raises. */
holdings holdings_measure(runtime *rt);

#endif
