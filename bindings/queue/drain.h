/* A drain ends main early, while begun tasks may still be using what main would close. */
#ifndef BINDINGS_QUEUE_DRAIN_H
#define BINDINGS_QUEUE_DRAIN_H

#include <lua.h>

void drain_open(lua_State *L);

/* For a `__close`, whose error is at that index. If a drain is ending main, waits for the begun
 * tasks. Then it calls `then`, with the stack as it was. Use it as `return
 * drain_wait_for_tasks(...)`. */
int drain_wait_for_tasks(lua_State *L, int error, lua_KFunction then);

/* core.wait_for_begun_tasks(err): the same for a `__close` in Lua. */
int drain_wait_from_lua(lua_State *L);

/* Raises the drain's error. If nothing in main could catch it, the queues run dry first, so that
 * `<close>` variables of any kind outlast their tasks. */
int drain_raise(lua_State *L);

#endif
