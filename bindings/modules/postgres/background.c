#include "background.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

enum { SETTLE_MS = 1000 };

typedef struct job {
  void (*work)(void *data);
  void *data;
} job;

static atomic_int running;

static void *run(void *argument) {
  job self = *(job *)argument;
  free(argument);
  self.work(self.data);
  running--;
  return NULL;
}

int background_start(void (*work)(void *data), void *data) {
  job *self = malloc(sizeof *self);
  if (!self) return ENOMEM;
  *self = (job){work, data};
  sigset_t all;
  sigset_t former;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &former);
  pthread_t thread;
  running++;
  int error = pthread_create(&thread, NULL, run, self);
  pthread_sigmask(SIG_SETMASK, &former, NULL);
  if (!error) return pthread_detach(thread);
  running--;
  free(self);
  return error;
}

void background_settle(void) {
  for (int waited_ms = 0; running > 0 && waited_ms < SETTLE_MS; waited_ms++) uv_sleep(1);
}
