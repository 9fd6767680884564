/* What other threads have to say to a runtime: finished operations and cancellations. */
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

/* For the calling thread. */
void inbox_init(inbox *self, weir_loop *loop);

/* From any thread. Does nothing if the letter is already there. */
void inbox_post(inbox *self, inbox_message *posted);

void inbox_withdraw(inbox *self, inbox_message *posted);
void inbox_deliver(inbox *self);

#endif
