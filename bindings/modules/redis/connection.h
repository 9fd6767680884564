/* One connection to Redis, used by one task at a time. hiredis writes and reads the protocol, but
 * does no I/O: before version 1.0 it has no TLS, and its libuv adapter loses errors. */
#ifndef REDIS_CONNECTION_H
#define REDIS_CONNECTION_H

#include <lua.h>

/* Returns a connection that is not connected yet, so that its socket will have an owner. */
int connection_new(lua_State *L);

#endif
