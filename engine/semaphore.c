#include "semaphore.h"

void weir_semaphore_init(weir_semaphore *self, int64_t permits) {
  self->free = permits;
  weir_waitlist_init(&self->waiters);
}

static void wake_waiter(weir_semaphore *self) {
  if (self->waiters.count == 0) return;
  if (weir_waitlist_first(&self->waiters)->wanted_permits <= self->free) {
    weir_waitlist_wake_first(&self->waiters);
  }
}

bool weir_semaphore_can_acquire(const weir_semaphore *self, const weir_fiber *fiber,
                                int64_t count) {
  return count <= self->free && weir_waitlist_is_turn(&self->waiters, fiber);
}

void weir_semaphore_wait(weir_semaphore *self, weir_fiber *fiber, int64_t count) {
  fiber->wanted_permits = count;
  weir_waitlist_park(&self->waiters, fiber, "a semaphore");
}

void weir_semaphore_end_acquire(weir_semaphore *self, weir_fiber *fiber, int64_t count) {
  weir_waitlist_leave(&self->waiters, fiber);
  self->free -= count;
  wake_waiter(self);
}

void weir_semaphore_release(weir_semaphore *self, int64_t count) {
  self->free += count;
  wake_waiter(self);
}
