/* The methods of a queue, as scripts see them. */
#ifndef BINDINGS_QUEUE_METHODS_H
#define BINDINGS_QUEUE_METHODS_H

#include <lua.h>

/* Sets up the metatables, and makes the default queue. */
void queue_open(lua_State *L);

#endif
