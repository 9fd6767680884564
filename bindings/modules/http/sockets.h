/* Finds out whether the server has closed a kept connection. libcurl 7.88 takes the last TLS
 * message of such a connection for a sign of life, and would send a request into it. It names a
 * connection only by its local port. */
#ifndef HTTP_SOCKETS_H
#define HTTP_SOCKETS_H

#include <stdbool.h>
#include <stdint.h>

/* The last socket that was seen with each local port. It may have been closed since. */
typedef struct sockets {
  int by_port[UINT16_MAX + 1];
} sockets;

/* Remembers the socket under its local port. */
void sockets_note(sockets *self, int descriptor);

/* Whether the server has closed the connection with this local port; false if that is not known.
 * Between requests of HTTP/1.1 a server sends nothing but its notice of closing,
 * so there any input counts. */
bool sockets_is_closed(const sockets *self, int port, bool is_http_1);

#endif
