#include "pipe_end.h"

#include <stdlib.h>
#include <unistd.h>

pipe_end *pipe_end_open(uv_loop_t *loop, int descriptor, int event) {
  pipe_end *self = calloc(1, sizeof *self);
  if (!self || uv_poll_init(loop, &self->poll, descriptor) != 0) {
    free(self);
    return NULL;
  }
  self->poll.data = self;
  self->descriptor = descriptor;
  self->event = event;
  return self;
}

/* An error counts as ready too: the read or write then reports it. */
static void on_poll(uv_poll_t *poll, int status, int events) {
  (void)status;
  (void)events;
  pipe_end *self = poll->data;
  if (self->ready) uv_poll_stop(poll); /* the owner is busy, and the loop must not spin */
  self->ready = true;
  self->on_ready(self->owner);
}

void pipe_end_watch(pipe_end *self) {
  if (!uv_is_active((uv_handle_t *)&self->poll)) uv_poll_start(&self->poll, self->event, on_poll);
}

static void free_end(uv_handle_t *poll) { free(poll->data); }

void pipe_end_close(pipe_end **self) {
  if (!*self) return;
  uv_close((uv_handle_t *)&(*self)->poll, free_end);
  close((*self)->descriptor);
  *self = NULL;
}
