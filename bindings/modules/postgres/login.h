/* Connecting and hanging up, both off the loop. */
#ifndef POSTGRES_LOGIN_H
#define POSTGRES_LOGIN_H

#include "connection.h"

/* connection:connect(url) */
int login_start(lua_State *L);

/* Lets go of the attempt to connect, if there is one. Its thread closes what it has opened. */
void login_drop(connection *self);

/* Frees the handle. If the server is running a statement for it, a thread cancels that first. */
void login_end(PGconn *handle);

#endif
