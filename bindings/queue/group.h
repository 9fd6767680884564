/* Groups for weir's own Lua. `all`, `race` and `graph` are loops over one, as is feed.h. */
#ifndef BINDINGS_QUEUE_GROUP_H
#define BINDINGS_QUEUE_GROUP_H

#include "bindings/base/runner.h"
#include "bindings/task/task.h"
#include "engine/group.h"
#include "queue.h"

/* A userdata, anchored while it is open. Its members stay anchored until they are taken. */
typedef struct group {
  weir_group core;
  anchor anchor;
  enum { UNDECLARED, KNOWN, UNKNOWN } size; /* for progress */
  int64_t expected;                         /* members still to come */
  const char *call; /* the name of the call that has opened it, for people; or NULL */
} group;

/* Counts a member that goes into the group's queue against those that were promised. */
static inline void group_count_push(group *self) {
  if (self->expected == 0) return;
  self->expected--;
  weir_container_of(self->core.queue, queue, core)->expected--;
}

/* Takes the member that finished first, and pushes it. NULL if there is none. Never raises. */
task *group_take(lua_State *L, group *self);

/* Pushes the queue of the group at `index`. */
void group_push_queue(lua_State *L, int index);

/* core.group(queue or nil [, "until failure" or "until first" [, the name of the call]]) */
int group_new(lua_State *L);

/* Cancels and closes the groups that the runner's task has left open. Returns true if it has
 * parked the runner for that, and must then be called again. Never raises. */
bool groups_join(runner *self);

/* core.adopter_state() -> the value given to `adopt` of group_current_adopter's group, or
 * nothing */
int group_push_adopter_state(lua_State *L);

#endif
