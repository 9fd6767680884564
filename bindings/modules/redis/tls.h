/* The certificates that connections trust and show. */
#ifndef REDIS_TLS_H
#define REDIS_TLS_H

#include <lua.h>
#include <openssl/ssl.h>

/* driver.tls_settings(ca_file, cert_file, key_file): reads the files off the loop. */
int tls_settings_new(lua_State *L);

/* Of the result of that at `index`. */
SSL_CTX *tls_settings_at(lua_State *L, int index);

#endif
