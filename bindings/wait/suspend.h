/* Waiting for a callback in Lua: a task parks until a function is called. */
#ifndef BINDINGS_WAIT_SUSPEND_H
#define BINDINGS_WAIT_SUSPEND_H

#include <lua.h>

/* weir.suspend(start): calls `start` with a wake function, and waits until that is called. */
int suspend_for_wake(lua_State *L);

/* core.suspend(start, label [, "background" or "linger" [, longest duration]]) */
int suspend_as(lua_State *L);

#endif
