/* Groups for weir's own Lua. `all`, `race`, `map`, `stream` and `graph` are loops over one. */
#ifndef BINDINGS_GROUP_H
#define BINDINGS_GROUP_H

#include "bindings/task/worker.h"

/* core.group(queue or nil [, "until failure" or "until first"]) */
int group_new(lua_State *L);

/* Cancels and closes the groups that the worker's task has left open. Returns true if it has
 * parked the worker for that, and must then be called again. Never raises. */
bool groups_join(worker *self);

#endif
