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

int connection_new(lua_State *L);

/* Returns nil and the text. */
int connection_fail(lua_State *L, const char *why);

/* (connection, host); only where hiredis has TLS. */
int tls_start(lua_State *L);

#endif
