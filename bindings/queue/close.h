/* Waiting for a queue's tasks, closing it and cancelling it. */
#ifndef BINDINGS_QUEUE_CLOSE_H
#define BINDINGS_QUEUE_CLOSE_H

#include <lua.h>

/* q:wait() */
int queue_wait(lua_State *L);

/* q:close() */
int queue_close(lua_State *L);

/* q:cancel() */
int queue_cancel(lua_State *L);

/* `__close`, with (queue, error or nil). An error other than a drain cancels the tasks. Either
 * way it waits for them. */
int queue_leave_block(lua_State *L);

#endif
