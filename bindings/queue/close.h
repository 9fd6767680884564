/* Waiting for a queue's tasks, closing it and cancelling it. */
#ifndef BINDINGS_QUEUE_CLOSE_H
#define BINDINGS_QUEUE_CLOSE_H

#include <lua.h>

/* q:wait(): waits until the queue is empty, then raises its unseen failures. */
int queue_wait(lua_State *L);

/* q:close(): refuses pushes from outside, then waits as q:wait does. */
int queue_close(lua_State *L);

/* q:cancel(): closes the queue and cancels its tasks. It does not wait. */
int queue_cancel(lua_State *L);

/* `__close`, with (queue, error or nil). An error other than a drain cancels the tasks. Either
 * way it waits for them. */
int queue_leave_block(lua_State *L);

#endif
