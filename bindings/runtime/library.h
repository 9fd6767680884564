/* The `weir` table that scripts see. */
#ifndef BINDINGS_LIBRARY_H
#define BINDINGS_LIBRARY_H

#include <lua.h>

/* Sets up everything in a state that has the standard libraries. */
void library_open(lua_State *L);

/* A continuation that returns the whole stack. */
int library_return_all(lua_State *L, int status, lua_KContext unused);

#endif
