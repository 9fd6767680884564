/* Our end of a pipe to a child. Nothing is read ahead, so a slow reader slows the child. */
#ifndef PROCESS_PIPE_END_H
#define PROCESS_PIPE_END_H

#include <stdbool.h>
#include <uv.h>

typedef struct pipe_end {
  uv_poll_t poll;
  int descriptor;
  int event;  /* UV_READABLE or UV_WRITABLE */
  bool ready; /* the owner clears it after each read or write, so that other tasks get a turn */
  void (*on_ready)(void *owner);
  void *owner;
} pipe_end;

/* Takes over the descriptor, which stays open if the result is NULL. */
pipe_end *pipe_end_open(uv_loop_t *loop, int descriptor, int event);

/* Has `ready` set, and `on_ready` called, whenever the pipe can be used. */
void pipe_end_watch(pipe_end *self);

/* Closes the pipe and sets `*self` to NULL. Does nothing if that is NULL already. */
void pipe_end_close(pipe_end **self);

#endif
