/* The task handle: one userdata that is the engine's record too.
 *
 * It has no `__gc`, which would make the heap grow with the number of tasks. It is anchored until
 * it has finished, and by then nothing in C points at it.
 *
 * The record of an item of `each` or `map` serves a later item too, unless Lua has got hold of it.
 * So a handle that may reach Lua must come from task_push_handle. */
#ifndef BINDINGS_TASK_TASK_H
#define BINDINGS_TASK_TASK_H

#include "floor.h"

typedef struct task task;

/* The user values are the job's body; then `room` for the arguments, later the results or the
 * failure; then the item, if it `keeps_item`; then those of task_extra_value, up to the last that
 * its job calls for. */
enum { TASK_BODY = 1, TASK_FIRST_VALUE };

typedef enum task_extra_value {
  TASK_CAUSE,
  TASK_RETRY,
  TASK_KEY,
  TASK_NAME,
  TASK_LABEL,
  TASK_IDENTITY
} task_extra_value;

/* More values than there is room for lie in one table, and `count` is TASK_PACKED. */
enum { TASK_MAX_ROOM = 8, TASK_PACKED = UINT8_MAX };

struct task {
  weir_task core;
  anchor anchor;
  uint8_t room, count;
  bool is_elaborate : 1;  /* it is more than one plain call; see run/lifecycle.c */
  bool holds_objects : 1; /* among its values, so unused slots must be cleared */
  bool keeps_item : 1;    /* for the reader of its stream */
  bool is_reusable : 1;   /* it is an item's, and Lua has never had its handle */
  uint8_t wanted_results; /* while it is reusable, further ones are dropped */
};

/* Follows a task that has options, and is itself followed by its timing, needs and quota costs. */
typedef struct task_extras {
  weir_task_options options;
  int64_t timeout_ns; /* or WEIR_NEVER */
  bool retries : 1, keyed : 1, recorded : 1;
  bool stores_cost : 1; /* see queue/stored_quota.h */
  bool gave_error : 1;  /* it is recorded, and has returned `nil, err` */
  bool is_adopted : 1, is_acknowledged : 1;
  anchor claims; /* see record/identity.c */
  union {
    void *record;     /* while it is adopted */
    int64_t tally_id; /* afterwards */
  } adoption;         /* see record/hold_tasks.c */
  lua_Integer tag;    /* for the group that it is in */
} task_extras;

/* The handle that contains the engine's record. */
static inline task *task_of(weir_task *core) { return weir_container_of(core, task, core); }

/* Pushes the handle of a task that is anchored, for Lua to keep. Never raises. */
static inline void task_push_handle(lua_State *L, weir_task *core) {
  task_of(core)->is_reusable = false;
  anchor_push(&runtime_of(L)->anchors, L, task_of(core)->anchor);
}

/* The task's extras, or NULL if it has no options. */
static inline task_extras *task_extras_of(const task *self) {
  return self->core.options ? weir_container_of(self->core.options, task_extras, options) : NULL;
}

/* Whether the task must run through run/attempt.c, for a timeout, retries or a stored cost. */
static inline bool task_needs_attempts(const task_extras *extras) {
  return extras->timeout_ns != WEIR_NEVER || extras->retries || extras->stores_cost;
}

/* Whether each attempt is one plain call, as task_push_call sets up. */
static inline bool task_is_simple(const task *self) {
  const task_extras *extras = task_extras_of(self);
  return self->count != TASK_PACKED && (!extras || !(extras->stores_cost || extras->recorded));
}

/* Pushes the body and the unpacked arguments of a task that is anchored, and returns the number of
 * those. Never raises. */
static inline int task_push_call(lua_State *L, const anchors *all, const task *self) {
  lua_State *holder = anchor_stack(all, self->anchor);
  int handle = anchor_index(self->anchor);
  int count = self->count;
  lua_getiuservalue(holder, handle, TASK_BODY);
  if (count > 0) lua_getiuservalue(holder, handle, TASK_FIRST_VALUE);
  for (int i = 1; WEIR_UNLIKELY(i < count); i++) {
    lua_getiuservalue(holder, handle, TASK_FIRST_VALUE + i);
  }
  lua_xmove(holder, L, count + 1);
  return count;
}

/* Pops a value into the first of the values of a task that is anchored. Never raises. */
static inline void task_set_first_value(lua_State *L, const anchors *all, const task *self) {
  lua_State *holder = anchor_stack(all, self->anchor);
  lua_xmove(L, holder, 1);
  lua_setiuservalue(holder, anchor_index(self->anchor), TASK_FIRST_VALUE);
}

/* The position of the item among the user values of a task that `keeps_item`. */
static inline int task_item_position(const task *self) { return TASK_FIRST_VALUE + self->room; }

/* The position of an extra value among the user values. */
static inline int task_extra_position(const task *self, task_extra_value which) {
  return task_item_position(self) + self->keeps_item + (int)which;
}

/* The task at `index`, or NULL if the value is no task. */
task *task_test(lua_State *L, int index);

/* Pushes an extra value of the task at `handle`, or nil, and returns its type. Never raises. */
int task_get(lua_State *L, int handle, task_extra_value which);

/* Pops a value into an extra value of the task at `handle`. Never raises. */
void task_set(lua_State *L, int handle, task_extra_value which);

/* Pushes the arguments, or later the results, and returns their number. */
int task_push_values(lua_State *L, int handle);

/* Pushes the first argument or result, or nil, and returns its type. Never raises. */
int task_push_first_value(lua_State *L, int handle);

/* Pops `count` values, which replace the task's. False if there is no memory. Never raises. */
bool task_store(lua_State *L, int handle, task *self, int count);

/* "waiting", "running", "done", "failed" or "cancelled", as `task.state` gives it. */
const char *task_state(const weir_task *core);

/* As task_state for a settled task, but "drained" if a drain has cancelled it. */
static inline const char *task_ending(const weir_task *core) {
  return core->outcome == WEIR_CANCELLED && core->reason == WEIR_REASON_DRAINED ? "drained"
                                                                                : task_state(core);
}

/* weir.current(): pushes the running task. */
int task_current(lua_State *L);

#endif
