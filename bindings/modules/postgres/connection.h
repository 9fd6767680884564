/* One connection to PostgreSQL, used by one task at a time. It is in libpq's pipeline mode, except
 * while it runs a script. scripts/types/postgres_driver.lua describes its methods. */
#ifndef POSTGRES_CONNECTION_H
#define POSTGRES_CONNECTION_H

#include <lauxlib.h>
#include <libpq-fe.h>

#include "weir.h"

/* What a task waits for, in dumps. */
#define WAIT_LABEL "PostgreSQL"

typedef struct connection {
  PGconn *handle;
  struct login *login; /* while a thread connects */
  /* What libpq has handed over, while it is being turned into Lua values. */
  PGresult *result;
  void *block;
} connection;

/* Returns a connection that is not connected yet, so that its socket will have an owner. */
int connection_new(lua_State *L);

#endif
