/* The task handle: one userdata that is the engine's record too.
 *
 * It has no `__gc`, which would make the heap grow with the number of tasks. It is anchored until
 * it has finished, and by then nothing in C points at it. */
#ifndef BINDINGS_TASK_TASK_H
#define BINDINGS_TASK_TASK_H

#include "floor.h"

typedef struct task task;

/* The user values are the job's body; then `room` for the arguments, later the results or the
 * failure; then those of task_extra_value, up to the last that its job calls for. */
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
  bool holds_objects; /* among its values, so unused slots must be cleared */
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

/* The task's extras, or NULL if it has no options. */
static inline task_extras *task_extras_of(const task *self) {
  return self->core.options ? weir_container_of(self->core.options, task_extras, options) : NULL;
}

/* Whether the task must run through run/attempt.c, for a timeout, retries or a stored cost. */
static inline bool task_needs_attempts(const task_extras *extras) {
  return extras->timeout_ns != WEIR_NEVER || extras->retries || extras->stores_cost;
}

/* Whether running it is one plain call, as task_push_call sets up. */
static inline bool task_is_simple(const task *self) {
  const task_extras *extras = task_extras_of(self);
  return self->count != TASK_PACKED &&
         (!extras || !(task_needs_attempts(extras) || extras->recorded));
}

/* Pushes the body and the unpacked arguments, and returns the number of those. Never raises. */
static inline int task_push_call(lua_State *L, int handle, const task *self) {
  for (int i = 0; i <= self->count; i++) lua_getiuservalue(L, handle, TASK_BODY + i);
  return self->count;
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
