#include "transport.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

#include "weir.h"

enum { KEEPALIVE_IDLE_S = 15, KEEPALIVE_INTERVAL_S = 5, KEEPALIVE_PROBES = 3 };

#define HUNG_UP "Server closed the connection"

static bool fail(transport *self, const char *problem) {
  self->problem = problem;
  self->is_refusal = false;
  return false;
}

static void set_option(const transport *self, int level, int name, int value) {
  setsockopt(self->socket, level, name, &value, sizeof value);
}

bool transport_connect(transport *self, const char *address, const char *port) {
  const struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                                 .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
  struct addrinfo *found = NULL;
  int status = getaddrinfo(address, port, &hints, &found);
  if (status != 0) return fail(self, gai_strerror(status));
  self->socket = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  bool is_done = self->socket >= 0 && connect(self->socket, found->ai_addr, found->ai_addrlen) == 0;
  int error = is_done || errno == EINPROGRESS ? 0 : errno;
  freeaddrinfo(found);
  if (error) return fail(self, strerror(error));
  set_option(self, IPPROTO_TCP, TCP_NODELAY, true);
  set_option(self, SOL_SOCKET, SO_KEEPALIVE, true);
  set_option(self, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
  set_option(self, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
  set_option(self, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
  return true;
}

bool transport_check(transport *self) {
  int error = 0;
  getsockopt(self->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
  return !error || fail(self, strerror(error));
}

bool transport_add_tls(transport *self, SSL_CTX *settings, const char *host) {
  SSL *tls = self->tls = SSL_new(settings);
  if (!tls || !SSL_set_fd(tls, self->socket)) return false;
  SSL_set_connect_state(tls);
  SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
  return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) ||
         (SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host));
}

/* Whether the server has no TLS, or will not have this client. */
static bool is_lasting(int reason) {
  switch (reason) {
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_TLSV1_ALERT_PROTOCOL_VERSION:
    case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED: return true;
    default: return false;
  }
}

/* OpenSSL explains a failure by this thread's queue of errors and by errno. */
static void clear_errors(void) {
  ERR_clear_error();
  errno = 0;
}

static size_t conclude_tls(transport *self, int result, size_t count) {
  int error = errno;
  int status = SSL_get_error(self->tls, result);
  self->problem = NULL;
  self->awaited = status == SSL_ERROR_WANT_WRITE ? WEIR_WRITABLE : WEIR_READABLE;
  if (status == SSL_ERROR_NONE) return count;
  if (status == SSL_ERROR_WANT_READ || status == SSL_ERROR_WANT_WRITE) return 0;
  unsigned long cause = ERR_peek_error();
  const char *reason = ERR_reason_error_string(cause);
  long verdict = SSL_get_verify_result(self->tls);
  if (verdict != X509_V_OK) reason = X509_verify_cert_error_string(verdict);
  if (!reason) reason = error ? strerror(error) : HUNG_UP;
  fail(self, reason);
  self->is_refusal = verdict != X509_V_OK || is_lasting(ERR_GET_REASON(cause));
  clear_errors();
  return 0;
}

static size_t conclude(transport *self, ssize_t count, int awaited) {
  self->problem = NULL;
  self->awaited = awaited;
  if (count > 0) return (size_t)count;
  if (count == 0 || errno != EAGAIN) fail(self, count == 0 ? HUNG_UP : strerror(errno));
  return 0;
}

bool transport_shake_hands(transport *self) {
  clear_errors();
  return conclude_tls(self, SSL_do_handshake(self->tls), 1) > 0;
}

size_t transport_read(transport *self, char *bytes, size_t size) {
  if (!self->tls) return conclude(self, recv(self->socket, bytes, size, 0), WEIR_READABLE);
  size_t count = 0;
  clear_errors();
  int result = SSL_read_ex(self->tls, bytes, size, &count);
  return conclude_tls(self, result, count);
}

size_t transport_write(transport *self, const char *bytes, size_t size) {
  if (!self->tls) {
    return conclude(self, send(self->socket, bytes, size, MSG_NOSIGNAL), WEIR_WRITABLE);
  }
  size_t count = 0;
  clear_errors();
  int result = SSL_write_ex(self->tls, bytes, size, &count);
  return conclude_tls(self, result, count);
}

void transport_close(transport *self) {
  /* Without a goodbye, the server would log an error. */
  if (self->tls && !self->problem && SSL_is_init_finished(self->tls)) SSL_shutdown(self->tls);
  SSL_free(self->tls);
  if (self->tls) clear_errors();
  if (self->socket >= 0) close(self->socket);
  self->tls = NULL;
  self->socket = -1;
}
