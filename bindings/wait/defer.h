/* Cleanups that run when an attempt ends. See also weir_defer in weir.h. */
#ifndef BINDINGS_WAIT_DEFER_H
#define BINDINGS_WAIT_DEFER_H

#include "bindings/base/runner.h"

/* weir.defer(fn): has `fn` called when the attempt ends. */
int defer_add(lua_State *L);

/* The serial number of the runner's latest cleanup. Later ones have greater numbers. Never
 * raises. */
lua_Integer defer_mark(lua_State *L, const runner *self);

/* Pushes the head of the runner's list of cleanups, which it makes if there is none. Returns the
 * place of the latest serial number. May raise. */
lua_Integer *defer_push_head(lua_State *L, runner *self);

/* With the list's head on top: removes the newest cleanup that was added after `mark`, and
 * pushes its node, its function and its arguments. Returns the number of arguments, or -1 if
 * there is no such cleanup. Never raises. */
int defer_push_next_call(lua_State *L, lua_Integer mark);

#endif
