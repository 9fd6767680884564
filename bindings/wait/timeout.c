#include "timeout.h"

#include "bindings/base/check.h"
#include "bindings/base/traceback.h"
#include "wait.h"

/* The stack of a scoped call. The function and its arguments, later its results, follow. */
enum { FRAME = 1, HANDLER, CALL };

static int call_ended(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  if (frame_leave(L, lua_touserdata(L, FRAME), status)) return lua_gettop(L) - HANDLER;
  stack_reserve(L, 4);
  traceback_push(L, -1);
  return traceback_rethrow(L);
}

static void push_frame(lua_State *L, frame settings) {
  check_callable(L, 1, "function");
  runner *self = runner_check(L);
  if (!settings.scope.shield) wait_check_cancelled(L, self);
  *(frame *)lua_newuserdatauv(L, sizeof settings, 0) = settings;
}

/* (fn, ..., frame) */
static int call_in_frame(lua_State *L) {
  frame *entered = lua_touserdata(L, -1);
  lua_pushcfunction(L, traceback_handler);
  lua_rotate(L, FRAME, 2);
  frame_enter(L, entered);
  return call_ended(L, lua_pcallk(L, lua_gettop(L) - CALL, LUA_MULTRET, HANDLER, 0, call_ended), 0);
}

/* (fn, ...) */
static int call_in(lua_State *L, frame settings) {
  push_frame(L, settings);
  return call_in_frame(L);
}

int scope_timeout(lua_State *L) {
  int64_t timeout_ns = check_time(L, 1, "timeout");
  lua_remove(L, 1);
  return call_in(L, (frame){.timeout_ns = timeout_ns});
}

/* (seconds from now) */
static int move_timeout(lua_State *L) {
  frame *self = lua_touserdata(L, lua_upvalueindex(1));
  int64_t left_ns = check_time(L, 1, "timeout");
  if (!self->fiber) return 0; /* it has been left */
  frame_set_timer(self, left_ns);
  return 0;
}

int scope_movable_timeout(lua_State *L) {
  int64_t timeout_ns = check_time(L, 1, "timeout");
  lua_remove(L, 1);
  push_frame(L, (frame){.timeout_ns = timeout_ns});
  lua_pushvalue(L, -1);
  lua_pushcclosure(L, move_timeout, 1);
  lua_insert(L, -2);
  return call_in_frame(L);
}

int scope_shield(lua_State *L) {
  return call_in(L, (frame){.scope.shield = true, .timeout_ns = WEIR_NEVER});
}

int scope_until_stop(lua_State *L) {
  return call_in(L, (frame){.scope.ends_on_drain = true, .timeout_ns = WEIR_NEVER});
}

int scope_with_mark(lua_State *L) {
  lua_Integer mark = luaL_checkinteger(L, 1);
  lua_remove(L, 1);
  return call_in(L, (frame){.mark = mark, .timeout_ns = WEIR_NEVER});
}
