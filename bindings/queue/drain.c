#include "drain.h"

#include "bindings/base/errors.h"
#include "bindings/record/hold.h"
#include "bindings/wait/wait.h"
#include "engine/lend.h"
#include "engine/shutdown.h"
#include "floor.h"

void drain_open(lua_State *L) {
  lua_getglobal(L, "pcall");
  lua_getglobal(L, "xpcall");
  for (int i = 0; i < 2; i++)
    queue_floor_of(runtime_of(L))->catchers[i] = lua_tocfunction(L, i - 2);
  lua_pop(L, 2);
}

static bool is_ending_main(lua_State *L, int error) {
  const runtime *rt = runtime_of(L);
  return rt->loop.draining && wait_is_possible(L) &&
         weir_task_owner(rt->current->fiber.task) == rt->main_task &&
         (lua_isnoneornil(L, error) || error_is_drain(L, error));
}

/* What to do afterwards is on top, in a userdata. */
static int wait_for_tasks(lua_State *L, int status, lua_KContext unused) {
  if (weir_loop_wait_for_tasks(&runtime_of(L)->current->fiber, status == LUA_YIELD)) {
    return lua_yieldk(L, 0, 0, wait_for_tasks);
  }
  lua_KFunction then = *(lua_KFunction *)lua_touserdata(L, -1);
  lua_pop(L, 1);
  return then(L, LUA_OK, unused);
}

int drain_wait_for_tasks(lua_State *L, int error, lua_KFunction then) {
  if (!is_ending_main(L, error)) return then(L, LUA_OK, 0);
  *(lua_KFunction *)lua_newuserdatauv(L, sizeof then, 0) = then;
  return wait_for_tasks(L, LUA_OK, 0);
}

static int return_nothing(lua_State *L, int status, lua_KContext unused) {
  (void)L;
  (void)status;
  (void)unused;
  return 0;
}

int drain_wait_from_lua(lua_State *L) { return drain_wait_for_tasks(L, 1, return_nothing); }

/* Code that catches the error may be what tells the tasks to end, so it must get it at once. */
static bool may_be_caught(lua_State *L) {
  const runner *self = runtime_of(L)->current;
  if (L != self->thread) return true;
  lua_Debug about;
  for (int level = 1; lua_getstack(L, level, &about); level++) {
    lua_getinfo(L, "f", &about);
    lua_CFunction called = lua_tocfunction(L, -1);
    lua_pop(L, 1);
    if (called && (called == queue_floor_of(runtime_of(L))->catchers[0] ||
                   called == queue_floor_of(runtime_of(L))->catchers[1])) {
      return true;
    }
  }
  return false;
}

static int raise_when_queues_empty(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  if (weir_loop_wait_for_queues(&runtime_of(L)->current->fiber, status == LUA_YIELD)) {
    return lua_yieldk(L, 0, 0, raise_when_queues_empty);
  }
  return lua_error(L);
}

int drain_raise(lua_State *L) {
  const runtime *rt = runtime_of(L);
  hold_invalidate(runtime_of(L)); /* work that catches this has still left something undone */
  error_push_reason(L, WEIR_REASON_DRAINED);
  if (!wait_is_possible(L) || rt->current->fiber.task != rt->main_task || may_be_caught(L)) {
    return lua_error(L);
  }
  return raise_when_queues_empty(L, LUA_OK, 0);
}
