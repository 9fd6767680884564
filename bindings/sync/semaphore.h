/* weir.semaphore, and the guards that hold its permits. */
#ifndef BINDINGS_SYNC_SEMAPHORE_H
#define BINDINGS_SYNC_SEMAPHORE_H

#include <lua.h>

/* Loads the built-in module, which is the function weir.semaphore. */
int semaphore_open(lua_State *L);

#endif
