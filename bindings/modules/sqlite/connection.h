/* Plain SQL for Lua. Its calls block, so it belongs on a thread of its own or in a command. */
#ifndef SQLITE_CONNECTION_H
#define SQLITE_CONNECTION_H

#include <lua.h>

#include "database.h"

/* driver.connect(settings) -> a weir.Connection. Raises if the file cannot be opened. */
int connection_open(lua_State *L);

/* Moves the open database out of the connection at `index`, which is closed from then on. Its
 * settings become the first user value of the userdata on top. */
void connection_hand_over(lua_State *L, int index, database *to);

#endif
