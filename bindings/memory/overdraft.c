#include "overdraft.h"

#include <stdlib.h>

#include "bindings/base/runner.h"
#include "holdings.h"

/* A task that holds less is never blamed. A schedule or a signal handler needs a few kilobytes. */
enum { MIN_BLAMED_BYTES = 16 << 10 };

static weir_task *running_task(const runtime *rt) {
  return rt->current ? rt->current->fiber.task : NULL;
}

static bool is_refused(const runtime *rt, const weir_task *asker) {
  if (!asker) return false;
  return asker == rt->main_task ? memory_floor_of(rt)->overdraft.refuses_main
                                : asker->id == memory_floor_of(rt)->overdraft.refused_id;
}

/* A task that keeps replacing a huge string repays each overdraft before its review. */
static bool would_hold_most(const runtime *rt, const weir_task *asker, size_t size) {
  if (!asker || !memory_floor_of(rt)->samples || size < rt->loop.budget.cap / 16) return false;
  return 2 * samples_total(memory_floor_of(rt)->samples, asker->id) + size >= rt->loop.budget.used;
}

bool overdraft_allows(const runtime *rt, size_t size) {
  const memory_floor *state = memory_floor_of(rt);
  const weir_budget *budget = &rt->loop.budget;
  if (state->measuring) return true;
  if (rt->loop.last_id <= 1) return false; /* main is the only task that there has been */
  if (would_hold_most(rt, running_task(rt), size)) return false;
  if (!state->overdraft.refuses_all && !is_refused(rt, running_task(rt))) return true;
  /* An overdraft may have used up the reserve, and cleanups still need one. */
  return budget->reserve_users > 0 && budget->used < state->overdraft.reviewed + budget->cap / 16;
}

/* The growth that is let pass when no task can be blamed, as after one has filled a global table
 * and failed. It gives the others room to go on, and to empty that table. */
static size_t tolerated(const runtime *rt) {
  return memory_floor_of(rt)->overdraft.level + rt->loop.budget.cap / 16;
}

static size_t weight(const holding *held) {
  return held->alone > held->grown ? held->alone : held->grown;
}

/* The heaviest first, and among equals the newest. */
static int compare_weights(const void *a, const void *b) {
  const holding *first = a;
  const holding *second = b;
  if (weight(first) != weight(second)) return weight(first) < weight(second) ? 1 : -1;
  return (first->id < second->id) - (first->id > second->id);
}

/* Takes main out of the list, and sorts the rest. Returns whether main is to blame: it holds the
 * most, and it has also allocated most of what has filled the memory. */
static bool separate_main(const runtime *rt, holdings *all) {
  holding of_main = {0};
  size_t grown_by_others = all->grown_by_ended;
  size_t count = 0;
  for (size_t i = 0; i < all->count; i++) {
    holding held = all->list[i];
    if (held.task == rt->main_task) {
      of_main = held;
      continue;
    }
    grown_by_others += held.grown;
    if (held.grown < rt->loop.budget.cap / 64) held.grown = 0; /* too few samples to go by */
    if (weight(&held) >= MIN_BLAMED_BYTES) all->list[count++] = held;
  }
  all->count = count;
  if (count > 0) qsort(all->list, count, sizeof *all->list, compare_weights);
  return of_main.task && of_main.grown >= grown_by_others &&
         (count == 0 || weight(&of_main) >= weight(&all->list[0]));
}

/* How many of the heaviest tasks must fail to free `excess` bytes, or 0 if that would not do. */
static size_t count_to_blame(const holdings *all, size_t excess, size_t cap) {
  /* After the end of a large one comes another review. */
  if (all->count > 0 && weight(&all->list[0]) >= cap / 16) return 1;
  /* Small ones free a margin too, or each would cost a collection of its own. */
  size_t count = 0;
  size_t freed = 0;
  while (count < all->count && freed < excess + cap / 64) freed += weight(&all->list[count++]);
  return freed >= excess ? count : 0;
}

static void blame(runtime *rt, holdings *all) {
  overdraft *self = &memory_floor_of(rt)->overdraft;
  const weir_budget *budget = &rt->loop.budget;
  const weir_task *asker = running_task(rt);
  self->refuses_main = separate_main(rt, all);
  if (self->refuses_main && asker == rt->main_task) return;
  bool is_elsewhere =
      self->refuses_main || all->count == 0 || all->grown_by_ended > weight(&all->list[0]);
  size_t goal = is_elsewhere ? tolerated(rt) : weir_budget_ceiling(budget);
  if (self->reviewed <= goal) return;
  size_t count = count_to_blame(all, self->reviewed - goal, budget->cap);
  if (count == 0) {
    self->refuses_all = self->reviewed > tolerated(rt);
    return;
  }
  self->level = self->reviewed;
  /* Begun tasks finish only when they run, so no cancellation here frees a later one's record. */
  for (size_t i = 0; i < count; i++) {
    if (all->list[i].task == asker) {
      self->refused_id = all->list[i].id;
    } else {
      weir_task_cancel(all->list[i].task, WEIR_REASON_NO_MEMORY);
    }
  }
  weir_loop_cascade(&rt->loop);
}

void overdraft_review(runtime *rt) {
  overdraft *self = &memory_floor_of(rt)->overdraft;
  size_t used = rt->loop.budget.used;
  if (used <= weir_budget_ceiling(&rt->loop.budget)) {
    *self = (overdraft){0};
    return;
  }
  /* A refusal has asked for this collection, and nothing has changed. */
  if (self->refuses_all ? used > tolerated(rt) : is_refused(rt, running_task(rt))) return;
  *self = (overdraft){.level = self->level ? self->level : used, .reviewed = used};
  holdings all = holdings_measure(rt);
  blame(rt, &all);
  free(all.list);
}

WEIR_OUT_OF_LINE void overdraft_note_end(runtime *rt, const weir_task *ended) {
  if (ended->reason != WEIR_REASON_NO_MEMORY &&
      ended->id != memory_floor_of(rt)->overdraft.refused_id)
    return;
  weir_budget_raise_alarm(&rt->loop.budget, true);
}
