/* Puts the Lua heap under the engine's budget, and collects when the budget asks for it. */
#ifndef BINDINGS_MEMORY_MEMORY_H
#define BINDINGS_MEMORY_MEMORY_H

#include "bindings/base/runtime.h"

/* Makes a Lua state that allocates from the budget, and installs this floor's hooks. NULL if
 * there is no memory. */
lua_State *memory_new_state(runtime *rt);

/* Closes the Lua state, if there is one. Its finalizers run. */
void memory_close_state(runtime *rt);

/* A full collection, after which the budget knows whether memory is tight. If it is overdrawn, a
 * task is made to fail. Call it only from the hook or between tasks. */
void memory_collect(lua_State *L);

/* Between batches: collects if that is due, and gives back what a burst has left behind. */
void memory_housekeeping(runtime *rt, bool stuck);

/* weir.memory() -> the bytes in use, and the cap */
int memory_read(lua_State *L);

#endif
