/* Threads that each run a weir of their own, and the calls on their way to them.
 * One lock guards all of a pool that changes. */
#ifndef THREADS_POOL_H
#define THREADS_POOL_H

#include <pthread.h>

#include "weir.h"

typedef struct pool pool;
typedef struct server server;

/* A userdata of the caller's, who waits until `op` is finished. */
typedef struct call {
  struct call *next, *prev;
  struct call_list *list; /* that it waits in, or NULL */
  pool *pool;
  server *server; /* once one has taken it */
  weir_op *op;
  const char *request; /* a string on the caller's stack */
  size_t request_length;
  char *reply; /* from malloc; NULL if there is none */
  size_t reply_length;
  bool cancelled;
} call;

typedef struct call_list {
  call *first, *last;
} call_list;

struct server {
  pool *pool;
  pthread_t thread;
  bool serves;
  call_list keyed;
  weir_op *idle; /* its wait for a call */
  call *current;
  weir_remote *remote; /* cancels the task that runs `current` */
};

/* A userdata. */
struct pool {
  pthread_mutex_t lock;
  call_list shared;
  const char *setup; /* a string that the userdata keeps */
  size_t setup_length;
  char memory[32]; /* of each thread, as an option */
  size_t charged;
  bool closing;
  bool has_unseen;      /* a failure in a thread, which the exit status is still to tell of */
  bool failed_to_start; /* a thread has ended before it could serve */
  int started, running, joined;
  weir_op *closer; /* waits for the last thread to end */
  server servers[];
};

/* The function of a pool's thread. `data` is its server. */
void *server_main(void *data);

/* Adds the call to the end of the list. The caller holds the pool's lock. */
void call_enqueue(call *self, call_list *list);

/* Takes the call out of the list that it is in. The caller holds the pool's lock. */
void call_dequeue(call *self);

/* Ends each call in the list with no reply. The caller holds the pool's lock. */
void calls_fail(call_list *list);

/* Ends the server's wait for a call, if it is idle. The caller holds the pool's lock. */
void server_wake(server *self);

#endif
