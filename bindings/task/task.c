#include "task.h"

#include <assert.h>

#include "bindings/base/pack.h"
#include "bindings/base/runner.h"

static_assert(1 + TASK_MAX_ROOM <= ANCHOR_SCRATCH, "task_push_call has room");

task *task_test(lua_State *L, int index) {
  return shared_is_metatable_of(L, TASK_METATABLE, index) ? lua_touserdata(L, index) : NULL;
}

static int extra_position(lua_State *L, int handle, task_extra_value which) {
  return task_extra_position(lua_touserdata(L, handle), which);
}

int task_get(lua_State *L, int handle, task_extra_value which) {
  int type = lua_getiuservalue(L, handle, extra_position(L, handle, which));
  return type == LUA_TNONE ? LUA_TNIL : type;
}

void task_set(lua_State *L, int handle, task_extra_value which) {
  lua_setiuservalue(L, handle, extra_position(L, handle, which));
}

int task_push_values(lua_State *L, int handle) {
  const task *self = lua_touserdata(L, handle);
  if (self->count == TASK_PACKED) {
    lua_getiuservalue(L, handle, TASK_FIRST_VALUE);
    return unpack_values(L);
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
  pack_values(L, lua_gettop(L));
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

const char *task_state(const weir_task *core) {
  static const char *const outcomes[] = {NULL, "done", "failed", "cancelled"};
  if (core->outcome) return outcomes[core->outcome];
  return core->running ? "running" : "waiting";
}

int task_current(lua_State *L) {
  task_push_handle(L, runner_check(L)->fiber.task);
  return 1;
}
