#include "sockets.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

/* 0 if it has none. */
static uint16_t port_of(int descriptor) {
  union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
  } address = {0};
  socklen_t size = sizeof address;
  if (getsockname(descriptor, &address.any, &size) != 0) return 0;
  if (address.any.sa_family == AF_INET) return ntohs(address.v4.sin_port);
  return address.any.sa_family == AF_INET6 ? ntohs(address.v6.sin6_port) : 0;
}

void sockets_note(sockets *self, int descriptor) {
  self->by_port[port_of(descriptor)] = descriptor;
}

bool sockets_is_closed(const sockets *self, int port, bool is_http_1) {
  struct pollfd kept = {self->by_port[(uint16_t)port], is_http_1 ? POLLIN : POLLRDHUP, 0};
  return port > 0 && poll(&kept, 1, 0) > 0 && port_of(kept.fd) == port;
}
