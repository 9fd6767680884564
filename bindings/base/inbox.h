/* Messages from other threads to a runtime: finished operations and cancellations. */
#ifndef BINDINGS_BASE_INBOX_H
#define BINDINGS_BASE_INBOX_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/loop.h"

typedef struct inbox_message {
  weir_list link;
  void (*deliver)(struct inbox_message *self); /* on the loop's thread */
} inbox_message;

typedef struct inbox {
  weir_loop *loop;
  pthread_t reader;
  pthread_mutex_t lock;
  weir_list messages;
  atomic_bool has_messages;
} inbox;

/* Sets up an empty inbox, which the calling thread will read. */
void inbox_init(inbox *self, weir_loop *loop);

/* Adds a message and wakes the loop. Any thread may call it. Does nothing more if the message is
 * there already. */
void inbox_post(inbox *self, inbox_message *posted);

/* Takes a message out undelivered, if it is still there. */
void inbox_withdraw(inbox *self, inbox_message *posted);

/* Delivers the messages in order. Only the reading thread may call it. */
void inbox_deliver(inbox *self);

#endif
