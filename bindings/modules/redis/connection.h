/* One connection to Redis, used by one task at a time. hiredis does the protocol, and the task
 * itself waits for the socket: hiredis's libuv adapter loses errors up to version 1.0. */
#ifndef REDIS_CONNECTION_H
#define REDIS_CONNECTION_H

#include <hiredis.h>
#include <lauxlib.h>

#include "weir.h"

/* What a task waits for, in dumps. */
#define WAIT_LABEL "Redis"

typedef struct connection {
  redisContext *context;
  redisReply *reply; /* while it is being turned into Lua values */
  void *tls;         /* an SSL that the context owns */
} connection;

/* Returns a connection that is not connected yet, so that its socket will have an owner. */
int connection_new(lua_State *L);

/* Pushes nil and the text, as the results of a method that has failed, and returns 2. */
int connection_fail(lua_State *L, const char *why);

/* (connection, host): waits for the handshake, and checks that the certificate is for that host.
 * It is defined only where hiredis has TLS. */
int tls_start(lua_State *L);

#endif
