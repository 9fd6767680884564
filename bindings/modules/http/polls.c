#include "polls.h"

#include <stdlib.h>
#include <string.h>

struct socket_poll {
  uv_poll_t handle;
  int socket;
  int wanted;  /* events */
  int started; /* the events that the handle was last started with */
  bool is_connection;
};

static socket_poll *find(const polls *self, int socket) {
  return (size_t)socket < self->size ? self->by_socket[socket] : NULL;
}

bool polls_is_watched(const polls *self, int socket) {
  const socket_poll *poll = find(self, socket);
  return poll && poll->wanted;
}

static bool make_room(polls *self, int socket) {
  if ((size_t)socket < self->size) return true;
  size_t size = 2 * (size_t)socket + 1;
  socket_poll **grown = realloc(self->by_socket, size * sizeof(socket_poll *));
  if (!grown) return false;
  memset(grown + self->size, 0, (size - self->size) * sizeof(socket_poll *));
  self->by_socket = grown;
  self->size = size;
  return true;
}

static socket_poll *add(polls *self, int socket) {
  socket_poll *poll = make_room(self, socket) ? calloc(1, sizeof *poll) : NULL;
  if (!poll || uv_poll_init_socket(self->loop, &poll->handle, socket) != 0) {
    free(poll);
    return NULL;
  }
  poll->handle.data = self;
  poll->socket = socket;
  return self->by_socket[socket] = poll;
}

/* libuv reports an error with no events. libcurl must look all the same. */
static void on_poll(uv_poll_t *handle, int status, int events) {
  const socket_poll *poll = (socket_poll *)handle;
  polls *self = handle->data;
  if (poll->wanted) {
    self->on_ready(self, poll->socket, status < 0 ? UV_READABLE | UV_WRITABLE : events);
  } else {
    uv_poll_stop(handle); /* as when the server closes a kept connection */
  }
}

bool polls_watch(polls *self, int socket, int events, bool is_connection) {
  socket_poll *poll = find(self, socket);
  if (!poll && !(poll = add(self, socket))) return false;
  poll->is_connection |= is_connection;
  poll->wanted = events;
  if (poll->started == events && uv_is_active((uv_handle_t *)&poll->handle)) return true;
  poll->started = events;
  uv_poll_start(&poll->handle, events, on_poll);
  return true;
}

void polls_unwatch(polls *self, int socket) {
  socket_poll *poll = find(self, socket);
  if (poll && poll->is_connection) {
    poll->wanted = 0;
  } else {
    polls_forget(self, socket);
  }
}

static void free_poll(uv_handle_t *handle) { free(handle); }

void polls_forget(polls *self, int socket) {
  socket_poll *poll = find(self, socket);
  if (!poll) return;
  self->by_socket[socket] = NULL;
  uv_close((uv_handle_t *)&poll->handle, free_poll);
}

void polls_close(polls *self) {
  for (size_t socket = 0; socket < self->size; socket++) polls_forget(self, (int)socket);
  free(self->by_socket);
}
