/* A channel's rules: who may send or receive, and who is woken. The host keeps the values.
 *
 * To send, the host asks weir_channel_can_send, and parks the fiber with weir_channel_wait_to_send
 * until the answer is yes. It then calls weir_channel_end_send exactly once, also if the fiber was
 * interrupted. Receiving goes the same way. Nothing here allocates. */
#ifndef WEIR_CHANNEL_H
#define WEIR_CHANNEL_H

#include "waitlist.h"

/* Caller-owned. It must not move, and must outlive the fibers that wait for it. */
typedef struct weir_channel {
  int64_t capacity;
  int64_t count; /* the values that it holds, which waiting receivers let pass the capacity */
  bool closed;
  weir_waitlist senders, receivers;
} weir_channel;

/* Sets up an open, empty channel. */
void weir_channel_init(weir_channel *self, int64_t capacity);

/* Whether the fiber need not wait to send, or to learn that the channel is closed. */
bool weir_channel_can_send(const weir_channel *self, const weir_fiber *fiber);

/* Parks the fiber among the senders. */
void weir_channel_wait_to_send(weir_channel *self, weir_fiber *fiber);

/* Ends the fiber's send, which has added a value or not. */
void weir_channel_end_send(weir_channel *self, weir_fiber *fiber, bool has_sent);

/* Whether the fiber need not wait for a value, or to learn that none will come. */
bool weir_channel_can_receive(const weir_channel *self, const weir_fiber *fiber);

/* Parks the fiber among the receivers. That makes room for one more value, which stays for the
 * next receiver if this one gives up. */
void weir_channel_wait_to_receive(weir_channel *self, weir_fiber *fiber);

/* Ends the fiber's receive, which has taken a value or not. */
void weir_channel_end_receive(weir_channel *self, weir_fiber *fiber, bool has_received);

/* Ends the waits of senders, and those of receivers once the values have been taken. */
void weir_channel_close(weir_channel *self);

#endif
