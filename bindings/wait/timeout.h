/* Lua functions that make a call inside a new scope: timeouts and shields. */
#ifndef BINDINGS_WAIT_TIMEOUT_H
#define BINDINGS_WAIT_TIMEOUT_H

#include <lua.h>

/* weir.timeout(duration, fn, ...): calls `fn`, and cancels the call when the time is up. */
int scope_timeout(lua_State *L);

/* core.movable_timeout(seconds, fn, ...): as weir.timeout, but `fn` gets one more argument. That is
 * a function with which any task may set the time left, until it has run out or the call ends. */
int scope_movable_timeout(lua_State *L);

/* weir.shield(fn, ...): calls `fn` where no outer cancellation reaches it. */
int scope_shield(lua_State *L);

/* core.until_stop(fn, ...): a drain cancels the call. */
int scope_until_stop(lua_State *L);

/* core.with_mark(mark, fn, ...) calls `fn` in a scope that core.locate knows by that number. */
int scope_with_mark(lua_State *L);

#endif
