#include "suspend.h"

#include "bindings/base/check.h"
#include "bindings/base/pack.h"
#include "wait.h"

/* The state behind a `wake` function. Its user value holds what that was given. */
typedef struct suspension {
  weir_fiber *parked; /* NULL until `start` has returned */
  bool over, woken;
  bool packed, empty;
  weir_wait_kind kind;
  int64_t timeout_ns;
} suspension;

/* The stack of a suspend. */
enum { START = 1, LABEL, STATE, ON_CANCEL };

static bool is_open(const suspension *state) {
  if (!state->parked) return !state->over;
  return !state->over && weir_fiber_parked(state->parked);
}

static int wake(lua_State *L) {
  suspension *state = lua_touserdata(L, lua_upvalueindex(1));
  int count = lua_gettop(L);
  if (count > 1 && is_open(state)) pack_values(L, count);
  bool open = is_open(state);
  if (open) {
    state->over = state->woken = true;
    state->packed = count > 1;
    state->empty = count == 0;
    if (count > 0) lua_setiuservalue(L, lua_upvalueindex(1), 1);
    if (state->parked) weir_fiber_wake(state->parked);
  }
  lua_pushboolean(L, open);
  return 1;
}

/* What was handed over is returned even if the task has been cancelled since: it is not lost. */
static int suspend_ended(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  runner *self = runtime_of(L)->current;
  suspension *state = lua_touserdata(L, STATE);
  state->over = true;
  if (state->woken) {
    if (state->empty) return 0;
    lua_getiuservalue(L, STATE, 1);
    return state->packed ? unpack_values(L) : 1;
  }
  if (!wait_was_interrupted(self)) return 0;
  wait_push_interruption(L);
  if (!lua_isfunction(L, ON_CANCEL)) return lua_error(L);
  lua_pushvalue(L, ON_CANCEL);
  lua_callk(L, 0, 0, 0, wait_raise);
  return wait_raise(L, status, 0);
}

static int suspend_started(lua_State *L, int status, lua_KContext unused) {
  runner *self = runtime_of(L)->current;
  suspension *state = lua_touserdata(L, STATE);
  if (state->over || self->fiber.scope->cancelled) return suspend_ended(L, status, unused);
  state->parked = &self->fiber;
  weir_fiber_park(&self->fiber, state->kind, lua_tostring(L, LABEL), NULL);
  if (state->timeout_ns != WEIR_NEVER) weir_fiber_wake_after(&self->fiber, state->timeout_ns);
  return lua_yieldk(L, 0, 0, suspend_ended);
}

static int suspend(lua_State *L, weir_wait_kind kind, int64_t timeout_ns) {
  check_callable(L, START, "start");
  wait_check(L);
  lua_settop(L, LABEL);
  suspension *state = lua_newuserdatauv(L, sizeof *state, 1);
  *state = (suspension){.kind = kind, .timeout_ns = timeout_ns};
  lua_pushvalue(L, START);
  lua_pushvalue(L, STATE);
  lua_pushcclosure(L, wake, 1);
  lua_callk(L, 1, 1, 0, suspend_started);
  return suspend_started(L, LUA_OK, 0);
}

int suspend_for_wake(lua_State *L) {
  if (lua_isnoneornil(L, LABEL)) {
    lua_settop(L, START);
    lua_pushliteral(L, "a call of its wake function");
  }
  if (lua_type(L, LABEL) != LUA_TSTRING) weir_bad_value(L, LABEL, "label", "a string");
  return suspend(L, WEIR_WAIT_CALLBACK, WEIR_NEVER);
}

int suspend_as(lua_State *L) {
  static const char *const names[] = {"callback", "background", "linger", NULL};
  static const weir_wait_kind kinds[] = {WEIR_WAIT_CALLBACK, WEIR_WAIT_BACKGROUND,
                                         WEIR_WAIT_LINGER};
  int kind = luaL_checkoption(L, 3, "callback", names);
  return suspend(L, kinds[kind], lua_isnoneornil(L, 4) ? WEIR_NEVER : check_time(L, 4, "wait"));
}
