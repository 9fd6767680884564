/* A semaphore: fibers take its permits in the order in which they ask, however many each wants.
 *
 * The host asks weir_semaphore_can_acquire, and parks the fiber with weir_semaphore_wait until the
 * answer is yes. It then calls weir_semaphore_end_acquire exactly once, also if the fiber was
 * interrupted. Nothing here allocates. */
#ifndef WEIR_SEMAPHORE_H
#define WEIR_SEMAPHORE_H

#include "waitlist.h"

/* Caller-owned. It must not move, and must outlive the fibers that wait for it. */
typedef struct weir_semaphore {
  int64_t free; /* permits */
  weir_waitlist waiters;
} weir_semaphore;

/* Sets up a semaphore whose permits are all free. */
void weir_semaphore_init(weir_semaphore *self, int64_t permits);

/* Whether the fiber need not wait for this many permits. */
bool weir_semaphore_can_acquire(const weir_semaphore *self, const weir_fiber *fiber, int64_t count);

/* Parks the fiber until it may be able to have this many permits. */
void weir_semaphore_wait(weir_semaphore *self, weir_fiber *fiber, int64_t count);

/* Takes the permits for the fiber: those that it asked for, or 0 if it gives up. */
void weir_semaphore_end_acquire(weir_semaphore *self, weir_fiber *fiber, int64_t count);

/* Gives permits back. No fiber need be running. */
void weir_semaphore_release(weir_semaphore *self, int64_t count);

#endif
