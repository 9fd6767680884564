/* Decides which task fails at the memory cap.
 *
 * The allocator cannot tell who holds the memory, so it grants a bounded overdraft and asks for
 * a collection. If that does not repay it, the task that holds the most is blamed. If that task
 * is running, it is refused more, and gets Lua's own error at its next allocation. If it is
 * parked, it is stopped with kind `memory`. The main task is only ever refused, since its
 * failure ends the run. */
#ifndef BINDINGS_MEMORY_OVERDRAFT_H
#define BINDINGS_MEMORY_OVERDRAFT_H

#include "floor.h"

/* Whether the code that is running may overdraw by `size` bytes. Safe inside the allocator. */
bool overdraft_allows(const runtime *rt, size_t size);

/* Call after each full collection. If memory is still overdrawn, it picks the tasks to fail. */
void overdraft_review(runtime *rt);

/* Whether memory has been freed since the last review, so that its refusals are out of date. */
static inline bool overdraft_is_repaid(const runtime *rt) {
  return memory_floor_of(rt)->overdraft.level &&
         rt->loop.budget.used <= weir_budget_ceiling(&rt->loop.budget);
}

/* A task that has failed is about to finish. If it was blamed, a collection becomes due. */
void overdraft_note_end(runtime *rt, const weir_task *ended);

#endif
