/* Groups for weir's own Lua. `all`, `race`, `map`, `stream` and `graph` are loops over one. */
#ifndef BINDINGS_QUEUE_GROUP_H
#define BINDINGS_QUEUE_GROUP_H

#include "bindings/base/runner.h"

/* core.group(queue or nil [, "until failure" or "until first"]) */
int group_new(lua_State *L);

/* Cancels and closes the groups that the runner's task has left open. Returns true if it has
 * parked the runner for that, and must then be called again. Never raises. */
bool groups_join(runner *self);

/* core.adopter_state() -> the value given to `adopt` of group_current_adopter's group, or
 * nothing */
int group_push_adopter_state(lua_State *L);

#endif
