/* A drain ends main early, while begun tasks may still be using what main would close. */
#ifndef BINDINGS_QUEUE_DRAIN_H
#define BINDINGS_QUEUE_DRAIN_H

#include <lua.h>

/* Notes which functions are `pcall` and `xpcall`. Call it once, before any script runs. */
void drain_open(lua_State *L);

/* For a `__close`, whose error is at index `error`. If a drain is ending main, it waits for the
 * begun tasks. Then it calls `then`, with the stack as it was. Return its result. */
int drain_wait_for_tasks(lua_State *L, int error, lua_KFunction then);

/* core.wait_for_begun_tasks(err): as drain_wait_for_tasks, for a `__close` in Lua. */
int drain_wait_from_lua(lua_State *L);

/* Raises the drain's error. If nothing in main could catch it, it first waits until the queues
 * are empty, so that `<close>` variables of any kind outlast their tasks. */
int drain_raise(lua_State *L);

#endif
