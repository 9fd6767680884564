/* Groups for weir's own Lua. `all`, `race`, `map`, `stream` and `graph` are loops over one. */
#ifndef BINDINGS_GROUP_H
#define BINDINGS_GROUP_H

#include "bindings/task/worker.h"

/* core.group(queue or nil [, "until failure" or "until first"]) */
int group_new(lua_State *L);

/* Cancels and closes the groups that the worker's task has left open. Returns true if it has
 * parked the worker for that, and must then be called again. Never raises. */
bool groups_join(worker *self);

/* The innermost group that adopts what the running task starts, or NULL. */
static inline weir_group *group_current_adopter(const runtime *rt) {
  return rt->adopting_groups > 0 && rt->current ? weir_task_adopter(rt->current->fiber.task) : NULL;
}

/* core.family() -> what that group's `adopt` was given, or nothing */
int group_push_family(lua_State *L);

#endif
