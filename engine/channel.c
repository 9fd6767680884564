#include "channel.h"

void weir_channel_init(weir_channel *self, int64_t capacity) {
  *self = (weir_channel){.capacity = capacity};
  weir_waitlist_init(&self->senders);
  weir_waitlist_init(&self->receivers);
}

static bool has_room(const weir_channel *self) {
  return self->count - self->receivers.count < self->capacity;
}

static void wake_sender(weir_channel *self) {
  if (self->closed || has_room(self)) weir_waitlist_wake_first(&self->senders);
}

static void wake_receiver(weir_channel *self) {
  if (self->closed || self->count > 0) weir_waitlist_wake_first(&self->receivers);
}

bool weir_channel_can_send(const weir_channel *self, const weir_fiber *fiber) {
  return self->closed || (has_room(self) && weir_waitlist_is_turn(&self->senders, fiber));
}

void weir_channel_wait_to_send(weir_channel *self, weir_fiber *fiber) {
  weir_waitlist_park(&self->senders, fiber, "room in a channel");
}

void weir_channel_end_send(weir_channel *self, weir_fiber *fiber, bool has_sent) {
  weir_waitlist_leave(&self->senders, fiber);
  self->count += has_sent;
  wake_sender(self);
  wake_receiver(self);
}

bool weir_channel_can_receive(const weir_channel *self, const weir_fiber *fiber) {
  return self->count > 0 ? weir_waitlist_is_turn(&self->receivers, fiber) : self->closed;
}

void weir_channel_wait_to_receive(weir_channel *self, weir_fiber *fiber) {
  weir_waitlist_park(&self->receivers, fiber, "a value from a channel");
  wake_sender(self);
}

void weir_channel_end_receive(weir_channel *self, weir_fiber *fiber, bool has_received) {
  weir_waitlist_leave(&self->receivers, fiber);
  self->count -= has_received;
  wake_receiver(self);
  wake_sender(self);
}

void weir_channel_close(weir_channel *self) {
  self->closed = true;
  wake_sender(self);
  wake_receiver(self);
}
