#include "task.h"

#include <string.h>

#include "bindings/describe/dump.h"
#include "bindings/describe/names.h"
#include "bindings/errors/check.h"
#include "bindings/errors/errors.h"
#include "bindings/errors/failure.h"
#include "bindings/errors/traceback.h"
#include "bindings/queue/queue.h"
#include "bindings/record/hold.h"
#include "bindings/wait/wait.h"
#include "engine/cycle.h"

task *task_test(lua_State *L, int index) {
  return shared_is_metatable_of(L, TASK_METATABLE, index) ? lua_touserdata(L, index) : NULL;
}

static task *check_self(lua_State *L) {
  task *self = task_test(L, 1);
  if (!self) weir_bad_value(L, 1, "self", "a task (call its methods with ':')");
  return self;
}

static int extra_position(lua_State *L, int handle, task_extra_value which) {
  const task *self = lua_touserdata(L, handle);
  return TASK_FIRST_VALUE + self->room + (int)which;
}

int task_get(lua_State *L, int handle, task_extra_value which) {
  int type = lua_getiuservalue(L, handle, extra_position(L, handle, which));
  return type == LUA_TNONE ? LUA_TNIL : type;
}

void task_set(lua_State *L, int handle, task_extra_value which) {
  lua_setiuservalue(L, handle, extra_position(L, handle, which));
}

/* Slot 1 of a packed table is the count, since the values may be nil. */
WEIR_OUT_OF_LINE void task_pack(lua_State *L, int count) {
  lua_createtable(L, count + 1, 0);
  lua_insert(L, -count - 1);
  for (int i = count; i > 0; i--) lua_rawseti(L, -i - 1, i + 1);
  lua_pushinteger(L, count);
  lua_rawseti(L, -2, 1);
}

int task_unpack(lua_State *L) {
  int table = lua_gettop(L);
  lua_rawgeti(L, table, 1);
  int count = (int)lua_tointeger(L, -1);
  lua_pop(L, 1);
  stack_reserve(L, count + LUA_MINSTACK);
  for (int i = 1; i <= count; i++) lua_rawgeti(L, table, i + 1);
  lua_remove(L, table);
  return count;
}

int task_push_values(lua_State *L, int handle) {
  const task *self = lua_touserdata(L, handle);
  if (self->count == TASK_PACKED) {
    lua_getiuservalue(L, handle, TASK_FIRST_VALUE);
    return task_unpack(L);
  }
  for (int i = 0; i < self->count; i++) lua_getiuservalue(L, handle, TASK_FIRST_VALUE + i);
  return self->count;
}

int task_push_first_value(lua_State *L, int handle) {
  const task *self = lua_touserdata(L, handle);
  if (self->count == 0) {
    lua_pushnil(L);
    return LUA_TNIL;
  }
  int type = lua_getiuservalue(L, handle, TASK_FIRST_VALUE);
  if (self->count != TASK_PACKED) return type;
  type = lua_rawgeti(L, -1, 2);
  lua_remove(L, -2);
  return type;
}

static int pack_all(lua_State *L) {
  task_pack(L, lua_gettop(L));
  return 1;
}

bool task_store(lua_State *L, int handle, task *self, int count) {
  bool packed = count > self->room;
  if (packed && !runtime_try(L, pack_all, count, 1)) return false;
  int filled = packed ? 1 : count;
  for (int i = filled; i-- > 0;) lua_setiuservalue(L, handle, TASK_FIRST_VALUE + i);
  for (int i = filled; self->holds_objects && i < self->room; i++) {
    lua_pushnil(L);
    lua_setiuservalue(L, handle, TASK_FIRST_VALUE + i);
  }
  self->count = packed ? TASK_PACKED : (uint8_t)count;
  return true;
}

/* A cancelled task's arguments go, and its error is only made if someone asks for it. */
WEIR_OUT_OF_LINE static void empty_cancelled(runtime *rt, task *self) {
  lua_State *desk = rt->anchors.desk;
  anchor_push(&rt->anchors, desk, self->anchor);
  task_store(desk, lua_gettop(desk), self, 0);
  lua_pop(desk, 1);
}

WEIR_HOT void task_on_finished(weir_task *core, weir_queue *left) {
  runtime *rt = runtime_of_loop(left->loop);
  task *self = task_of(core);
  if (core->outcome == WEIR_DROPPED) empty_cancelled(rt, self);
  if (core == rt->main_task) rt->main_task = NULL;
  task_extras *extras = task_extras_of(self);
  if (extras && extras->claims) anchor_drop(&rt->anchors, &extras->claims);
  if (extras && extras->is_adopted) hold_release(rt, self, left);
  if (!weir_task_group(core)) anchor_drop(&rt->anchors, &self->anchor); /* else the group does */
  queue_release(queue_of(left));
}

void task_on_skipped(weir_task *core, const weir_need *failed) {
  const anchors *all = &runtime_of_loop(core->queue->loop)->anchors;
  anchor cause = task_of(failed->needed)->anchor;
  if (!cause) return; /* it had finished before the push, which has seen to this */
  anchor_push(all, all->desk, task_of(core)->anchor);
  anchor_push(all, all->desk, cause);
  task_set(all->desk, -2, TASK_CAUSE);
  lua_pop(all->desk, 1);
}

/* Pushes the error of the task at 1, which has not succeeded. */
static void deliver_error(lua_State *L, task *self) {
  if (self->core.outcome == WEIR_FAILED) {
    lua_getiuservalue(L, 1, TASK_FIRST_VALUE);
    failure_deliver(L);
  } else if (self->count == 0) {
    error_push_reason(L, self->core.reason);
    lua_pushvalue(L, -1);
    task_store(L, 1, self, 1);
  } else {
    task_push_values(L, 1);
  }
}

/* Whoever sees that a task was skipped also sees why. */
WEIR_OUT_OF_LINE static void answer_with_causes(lua_State *L) {
  lua_pushvalue(L, 1);
  for (task *seen; (seen = task_test(L, -1)); lua_remove(L, -2)) {
    hold_answer(runtime_of(L), seen);
    task_get(L, -1, TASK_CAUSE);
  }
  lua_pop(L, 1);
}

static int deliver(lua_State *L, int status, lua_KContext raises) {
  (void)status;
  wait_end(L);
  task *self = lua_touserdata(L, 1);
  bool succeeded = self->core.outcome == WEIR_SUCCEEDED;
  lua_settop(L, 1);
  if (hold_is_possible(runtime_of(L))) answer_with_causes(L);
  if (!raises) lua_pushboolean(L, succeeded);
  if (succeeded) {
    task_push_values(L, 1);
  } else {
    deliver_error(L, self);
    if (raises) return lua_error(L);
  }
  return lua_gettop(L) - 1;
}

static int await_then(lua_State *L, lua_KFunction then, lua_KContext context) {
  task *self = check_self(L);
  if (self->core.outcome) return then(L, LUA_OK, context);
  weir_fiber *fiber = &wait_check(L)->fiber;
  if (weir_closes_cycle(&self->core, fiber)) return dump_raise_cycle(L, &self->core);
  weir_task_await(&self->core, fiber);
  return lua_yieldk(L, 0, context, then);
}

static int task_await(lua_State *L) { return await_then(L, deliver, true); }

static int task_result(lua_State *L) { return await_then(L, deliver, false); }

int task_join(lua_State *L) { return await_then(L, wait_resumed, 0); }

static int task_cancel(lua_State *L) {
  task *self = check_self(L);
  if (!self->core.outcome) hold_answer(runtime_of(L), self);
  weir_task_cancel(&self->core, WEIR_CANCELLED);
  return 0;
}

const char *task_state(const weir_task *core) {
  static const char *const outcomes[] = {NULL, "done", "failed", "cancelled"};
  if (core->outcome) return outcomes[core->outcome];
  return core->running ? "running" : "waiting";
}

static int task_index(lua_State *L) {
  const task *self = lua_touserdata(L, 1);
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL || lua_type(L, 2) != LUA_TSTRING) return 1;
  const char *field = lua_tostring(L, 2);
  if (strcmp(field, "state") == 0) {
    lua_pushstring(L, task_state(&self->core));
  } else if (strcmp(field, "id") == 0) {
    lua_pushinteger(L, self->core.id);
  } else if (strcmp(field, "attempts") == 0) {
    lua_pushinteger(L, self->core.attempts);
  } else if (strcmp(field, "name") == 0) {
    names_push_task(L, 1);
  } else if (strcmp(field, "key") == 0) {
    task_get(L, 1, TASK_KEY);
  } else if (strcmp(field, "traceback") == 0 && self->core.outcome == WEIR_FAILED) {
    lua_getiuservalue(L, 1, TASK_FIRST_VALUE);
    failure_push_traceback(L, -1);
  }
  return 1;
}

static int task_tostring(lua_State *L) {
  label name = {0};
  names_add_task(&name, L, 1);
  lua_pushfstring(L, "task %s (%s)", name.text, task_state(&check_self(L)->core));
  return 1;
}

int task_current(lua_State *L) {
  anchor_push(&runtime_of(L)->anchors, L, task_of(worker_check(L)->fiber.task)->anchor);
  return 1;
}

void task_open(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"await", task_await},
      {"result", task_result},
      {"cancel", task_cancel},
      {NULL, NULL},
  };
  static const luaL_Reg metamethods[] = {
      {"__index", task_index},
      {"__tostring", task_tostring},
      {NULL, NULL},
  };
  luaL_newmetatable(L, "weir.task");
  luaL_newlib(L, methods);
  luaL_setfuncs(L, metamethods, 1);
  lua_pushliteral(L, "weir.task");
  lua_setfield(L, -2, "__metatable");
  shared_set(L, TASK_METATABLE);
}
