#include "retry_no_memory.h"

#include "wait.h"

enum { PAUSE_MS = 100 };

/* The stack. */
enum { FUNCTION = 1, IN_BACKGROUND };

static int call(lua_State *L, int status, lua_KContext unused);

static int call_ended(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  if (status == LUA_OK || status == LUA_YIELD) return 0;
  if (status != LUA_ERRMEM) return lua_error(L);
  lua_settop(L, IN_BACKGROUND);
  weir_fiber *fiber = &wait_check(L)->fiber;
  weir_wait_kind kind = lua_toboolean(L, IN_BACKGROUND) ? WEIR_WAIT_BACKGROUND : WEIR_WAIT_TIMER;
  weir_fiber_park(fiber, kind, "memory", NULL);
  weir_fiber_wake_after(fiber, PAUSE_MS * WEIR_MILLISECOND);
  return lua_yieldk(L, 0, 0, call);
}

static int call(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  if (status == LUA_YIELD) wait_end(L);
  lua_pushvalue(L, FUNCTION);
  return call_ended(L, lua_pcallk(L, 0, 0, 0, 0, call_ended), 0);
}

int retry_on_no_memory(lua_State *L) {
  lua_settop(L, IN_BACKGROUND);
  return call(L, LUA_OK, 0);
}
