#include "tls.h"

#include <openssl/err.h>
#include <string.h>

#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "weir.h"

typedef struct tls_settings {
  SSL_CTX *context;
  const char *ca_file, *cert_file, *key_file; /* each may be NULL */
  const char *failed_file;
  unsigned long error;
} tls_settings;

static const char *read_files(const tls_settings *self) {
  SSL_CTX *context = self->context;
  if (!self->ca_file) {
    SSL_CTX_set_default_verify_paths(context);
  } else if (!SSL_CTX_load_verify_locations(context, self->ca_file, NULL)) {
    return self->ca_file;
  }
  if (!self->cert_file) return NULL;
  if (!SSL_CTX_use_certificate_chain_file(context, self->cert_file)) return self->cert_file;
  const char *key_file = self->key_file ? self->key_file : self->cert_file;
  bool has_key = SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) &&
                 SSL_CTX_check_private_key(context);
  return has_key ? NULL : key_file;
}

static void load(void *data) {
  tls_settings *self = data;
  self->context = SSL_CTX_new(TLS_client_method());
  if (!self->context) return;
  SSL_CTX_set_min_proto_version(self->context, TLS1_2_VERSION);
  /* Otherwise an encrypted key would make OpenSSL ask on the terminal. */
  SSL_CTX_set_default_passwd_cb_userdata(self->context, "");
  ERR_clear_error();
  self->failed_file = read_files(self);
  self->error = ERR_peek_error();
  OPENSSL_thread_stop(); /* this thread of libuv's outlasts OpenSSL's own cleanup */
}

static int loaded(lua_State *L) {
  const tls_settings *self = lua_touserdata(L, -1);
  if (!self->context) return raise_out_of_memory(L);
  if (!self->failed_file) return 1;
  const char *reason = ERR_GET_LIB(self->error) == ERR_LIB_SYS
                           ? strerror(ERR_GET_REASON(self->error))
                           : ERR_reason_error_string(self->error);
  lua_pushnil(L);
  lua_pushfstring(L, "cannot read '%s': %s", self->failed_file, reason ? reason : "it is not PEM");
  return 2;
}

static int collect(lua_State *L) {
  SSL_CTX_free(tls_settings_at(L, 1));
  return 0;
}

int tls_settings_new(lua_State *L) {
  static const luaL_Reg methods[] = {{"__gc", collect}, {NULL, NULL}};
  const tls_settings files = {.ca_file = luaL_optstring(L, 1, NULL),
                              .cert_file = luaL_optstring(L, 2, NULL),
                              .key_file = luaL_optstring(L, 3, NULL)};
  tls_settings *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = files;
  set_methods(L, methods);
  return weir_work(L, "certificates", load, self, loaded);
}

SSL_CTX *tls_settings_at(lua_State *L, int index) {
  return ((tls_settings *)lua_touserdata(L, index))->context;
}
