/* Watches libcurl's sockets with libuv.
 *
 * libcurl has a socket watched afresh for each request, which would take five system calls. So the
 * poll of a connection is kept from one request to the next, until libcurl closes the socket. */
#ifndef HTTP_POLLS_H
#define HTTP_POLLS_H

#include <stdbool.h>
#include <uv.h>

typedef struct socket_poll socket_poll;

/* Set the first two fields, and zero the rest. */
typedef struct polls {
  uv_loop_t *loop;
  /* `events` are libuv's. It is called only for those that are wanted, or for an error. */
  void (*on_ready)(struct polls *self, int socket, int events);
  socket_poll **by_socket;
  size_t size;
} polls;

/* Whether any events of the socket are wanted. */
bool polls_is_watched(const polls *self, int socket);

/* Watches the socket for these events of libuv. False if there is no memory. With `is_connection`,
 * the caller promises to call polls_forget before the socket is closed. */
bool polls_watch(polls *self, int socket, int events, bool is_connection);

/* Stops reporting the socket's events. */
void polls_unwatch(polls *self, int socket);

/* Frees the socket's poll, if it has one. */
void polls_forget(polls *self, int socket);

/* Frees all polls. */
void polls_close(polls *self);

#endif
