#include "task_methods.h"

#include <string.h>

#include "bindings/base/errors.h"
#include "bindings/record/hold.h"
#include "bindings/record/hold_tasks.h"
#include "bindings/report/dump.h"
#include "bindings/task/names.h"
#include "bindings/task/unseen.h"
#include "bindings/wait/wait.h"
#include "engine/cycle.h"

static task *check_self(lua_State *L) {
  task *self = task_test(L, 1);
  if (!self) weir_bad_value(L, 1, "self", "a task (call its methods with ':')");
  return self;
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
WEIR_OUT_OF_LINE static void acknowledge_with_causes(lua_State *L) {
  lua_pushvalue(L, 1);
  for (task *seen; (seen = task_test(L, -1)); lua_remove(L, -2)) {
    hold_acknowledge(runtime_of(L), seen);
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
  if (hold_is_possible(runtime_of(L))) acknowledge_with_causes(L);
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
  if (!self->core.outcome) hold_acknowledge(runtime_of(L), self);
  weir_task_cancel(&self->core, WEIR_REASON_CANCELLED);
  return 0;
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
