/* A TCP socket that never blocks, with or without TLS. Nothing here uses Lua. */
#ifndef REDIS_TRANSPORT_H
#define REDIS_TRANSPORT_H

#include <openssl/ssl.h>
#include <stdbool.h>

typedef struct transport {
  int socket; /* or -1 */
  SSL *tls;
  /* Why the last call has made no progress: it has failed, or else it needs this event. */
  const char *problem;
  bool is_refusal; /* the problem lies in the settings, so another try would meet it too */
  int awaited;     /* WEIR_READABLE or WEIR_WRITABLE */
} transport;

/* Begins to connect to a numeric address. Call transport_check once the socket is writable. */
bool transport_connect(transport *self, const char *address, const char *port);
bool transport_check(transport *self);

/* Has the handshake check that the certificate is for `host`. False if there is no memory. */
bool transport_add_tls(transport *self, SSL_CTX *settings, const char *host);

/* True once the handshake is complete. */
bool transport_shake_hands(transport *self);

/* These return how many bytes they have moved. After a write of none, the next one must begin with
 * the same bytes. */
size_t transport_read(transport *self, char *bytes, size_t size);
size_t transport_write(transport *self, const char *bytes, size_t size);

/* It is safe after a failure, and a second time. */
void transport_close(transport *self);

#endif
