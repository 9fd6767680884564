/* Plain SQL for Lua. Its calls block, so it belongs on a thread of its own or in a command. */
#ifndef SQLITE_CONNECTION_H
#define SQLITE_CONNECTION_H

#include <lua.h>

/* (settings) */
int connection_open(lua_State *L);

#endif
