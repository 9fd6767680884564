/* What other threads have to say to a runtime: finished operations and cancellations. */
#ifndef BINDINGS_BASE_INBOX_H
#define BINDINGS_BASE_INBOX_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/loop.h"

typedef struct letter {
  weir_list link;
  void (*open)(struct letter *self); /* on the loop's thread */
} letter;

typedef struct inbox {
  weir_loop *loop;
  pthread_t reader;
  pthread_mutex_t lock;
  weir_list letters;
  atomic_bool has_letters;
} inbox;

/* For the calling thread. */
void inbox_init(inbox *self, weir_loop *loop);

/* From any thread. Does nothing if the letter is already there. */
void inbox_post(inbox *self, letter *posted);

void inbox_withdraw(inbox *self, letter *posted);
void inbox_deliver(inbox *self);

#endif
