/* Keeps a long-lived loop of weir's own Lua going through a lack of memory. It is in C because a
 * Lua loop could fail in its very call of `pcall`. */
#ifndef BINDINGS_WAIT_RETRY_NO_MEMORY_H
#define BINDINGS_WAIT_RETRY_NO_MEMORY_H

#include <lua.h>

/* core.retry_on_no_memory(fn [, in_background]): calls `fn`, and again after a pause whenever it
 * has run out of memory. A pause in the background does not keep the process alive. */
int retry_on_no_memory(lua_State *L);

#endif
