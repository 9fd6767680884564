/* Adapts Lua's coroutine library, so that a wait inside a script's own coroutine passes up through
 * each resume to the scheduler, and comes back down unnoticed. To scripts, every task looks like
 * the main thread. */
#ifndef BINDINGS_WAIT_COROUTINE_H
#define BINDINGS_WAIT_COROUTINE_H

#include <lua.h>

/* Replaces the functions of the `coroutine` table. Call it once. */
void coroutine_adapt(lua_State *L);

#endif
