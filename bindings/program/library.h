/* The `weir` table that scripts see. */
#ifndef BINDINGS_PROGRAM_LIBRARY_H
#define BINDINGS_PROGRAM_LIBRARY_H

#include <lua.h>

/* Sets up everything in a state that has the standard libraries. */
void library_open(lua_State *L);

#endif
