#include "control.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

weir_control *weir_control_new(void) { return calloc(1, sizeof(weir_control)); }

void weir_control_free(weir_control *control) { free(control); }

void weir_control_on_failure(weir_control *control, weir_failure_fn *handler, void *data) {
  control->on_failure = handler;
  control->failure_data = data;
}

/* A signal handler cannot take a lock, so the count of wakers keeps the loop alive instead. */
void weir_control_drain(weir_control *control) {
  int saved_errno = errno;
  control->wants_drain = true;
  control->wakers++;
  weir_loop *loop = control->loop;
  if (loop) uv_async_send(&loop->wakeup);
  control->wakers--;
  errno = saved_errno;
}

bool control_attach(weir_control *self, weir_loop *loop) {
  weir_loop *none = NULL;
  return atomic_compare_exchange_strong(&self->loop, &none, loop);
}

void control_detach(weir_control *self) {
  self->loop = NULL;
  while (self->wakers > 0) sched_yield();
}
