/* Fibers that wait for a condition, first come, first served.
 *
 * A fiber is only ever woken to look, and takes what it came for itself, with no wait in between.
 * So nothing is handed to a task that is being cancelled. It keeps its place until it leaves, so
 * nobody overtakes it between its waking and its turn to run. */
#ifndef WEIR_WAITLIST_H
#define WEIR_WAITLIST_H

#include "fiber.h"

typedef struct weir_waitlist {
  weir_list fibers;
  int64_t count;
} weir_waitlist;

/* Sets up an empty list, which must not move afterwards. */
static inline void weir_waitlist_init(weir_waitlist *self) {
  weir_list_init(&self->fibers);
  self->count = 0;
}

/* The fiber whose turn it is. The list must not be empty. */
static inline weir_fiber *weir_waitlist_first(const weir_waitlist *self) {
  return weir_container_of(self->fibers.next, weir_fiber, in_waitlist);
}

/* Whether nobody is ahead of the fiber, which need not be in the list. */
static inline bool weir_waitlist_is_turn(const weir_waitlist *self, const weir_fiber *fiber) {
  return self->count == 0 || weir_waitlist_first(self) == fiber;
}

/* Parks the fiber, which joins the end of the list unless it has a place in it. */
static inline void weir_waitlist_park(weir_waitlist *self, weir_fiber *fiber, const char *label) {
  if (!weir_list_linked(&fiber->in_waitlist)) {
    weir_list_append(&self->fibers, &fiber->in_waitlist);
    self->count++;
  }
  weir_fiber_park(fiber, WEIR_WAIT_CALLBACK, label, NULL);
}

/* Takes the running fiber out of the list, if it has a place in it. */
static inline void weir_waitlist_leave(weir_waitlist *self, weir_fiber *fiber) {
  if (!weir_list_linked(&fiber->in_waitlist)) return;
  weir_list_remove(&fiber->in_waitlist);
  self->count--;
}

/* Wakes the first fiber, if there is one and it is not awake. */
static inline void weir_waitlist_wake_first(weir_waitlist *self) {
  if (self->count > 0 && weir_fiber_parked(weir_waitlist_first(self))) {
    weir_fiber_wake(weir_waitlist_first(self));
  }
}

#endif
