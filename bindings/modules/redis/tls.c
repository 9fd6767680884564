/* hiredis's own way to start TLS would check the certificate, but not whose it is. */
#include "connection.h"

#ifdef HIREDIS_HAS_TLS

#include <hiredis_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "../common/out_of_memory.h"
#include "../common/readiness.h"

static int fail(lua_State *L, const SSL *session) {
  long verdict = SSL_get_verify_result(session);
  const char *reason = ERR_reason_error_string(ERR_peek_last_error());
  if (verdict != X509_V_OK) reason = X509_verify_cert_error_string(verdict);
  connection_fail(L, lua_pushfstring(L, "TLS failed: %s", reason ? reason : "the server hung up"));
  lua_pushboolean(L, verdict != X509_V_OK);
  return 3;
}

static int shake_hands(lua_State *L) {
  const connection *self = lua_touserdata(L, 1);
  ERR_clear_error();
  int status = SSL_get_error(self->tls, SSL_do_handshake(self->tls));
  if (status == SSL_ERROR_WANT_READ || status == SSL_ERROR_WANT_WRITE) {
    int event = status == SSL_ERROR_WANT_READ ? WEIR_READABLE : WEIR_WRITABLE;
    return readiness_wait(L, WAIT_LABEL, self->context->fd, event, shake_hands);
  }
  lua_settop(L, 1);
  return status == SSL_ERROR_NONE ? 1 : fail(L, self->tls);
}

int tls_start(lua_State *L) {
  connection *self = lua_touserdata(L, 1);
  const char *host = luaL_checkstring(L, 2);
  SSL_CTX *settings = SSL_CTX_new(TLS_client_method());
  if (settings) SSL_CTX_set_default_verify_paths(settings);
  SSL *session = settings ? SSL_new(settings) : NULL;
  SSL_CTX_free(settings);
  if (!session) return raise_out_of_memory(L);
  SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
  if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host)) {
    SSL_set1_host(session, host);
    SSL_set_tlsext_host_name(session, host);
  }
  if (redisInitiateSSL(self->context, session) != REDIS_OK) {
    bool is_distrusted = SSL_get_verify_result(session) != X509_V_OK;
    SSL_free(session);
    connection_fail(L, self->context->errstr);
    lua_pushboolean(L, is_distrusted);
    return 3;
  }
  self->tls = session;
  return shake_hands(L);
}

#endif
