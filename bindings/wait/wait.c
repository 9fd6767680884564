#include "wait.h"

#include "bindings/base/check.h"
#include "floor.h"

int wait_refuse(lua_State *L) {
  return weir_misuse(L,
                     "cannot wait here: Lua cannot yield across a C call, such as a callback of "
                     "string.gsub or table.sort, a finalizer, or an option's function");
}

WEIR_OUT_OF_LINE void wait_push_interruption(lua_State *L) {
  weir_fiber *fiber = &runtime_of(L)->current->fiber;
  if (fiber->wait.deadlocked) {
    fiber->wait.deadlocked = false;
    wait_floor_of(runtime_of(L))->hooks.push_deadlock_error(L);
  } else {
    scope_push_error(L, fiber->scope->cancelled);
  }
}

void wait_end(lua_State *L) {
  const runner *self = runtime_of(L)->current;
  if (!self || !wait_was_interrupted(self)) return;
  wait_push_interruption(L);
  lua_error(L);
}

int wait_raise(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  return lua_error(L);
}

int wait_resumed(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  wait_end(L);
  return 0;
}

int wait_yield(lua_State *L) {
  weir_fiber_yield(&wait_check(L)->fiber);
  return lua_yieldk(L, 0, 0, wait_resumed);
}

int wait_sleep(lua_State *L) {
  int64_t delay_ns = check_time(L, 1, "duration");
  if (delay_ns == 0) return wait_yield(L);
  weir_fiber *fiber = &wait_check(L)->fiber;
  weir_fiber_park(fiber, WEIR_WAIT_TIMER, "the end of a sleep", NULL);
  weir_fiber_wake_after(fiber, delay_ns);
  return lua_yieldk(L, 0, 0, wait_resumed);
}
