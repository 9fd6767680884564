#include "cleanups.h"

#include "bindings/base/traceback.h"
#include "bindings/wait/defer.h"
#include "bindings/wait/scope.h"
#include "fail.h"

/* The stack of cleanups_run. */
enum { MARK = 1, SHIELD, HANDLER, HEAD };

static int run_rest(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  for (;;) {
    if (status != LUA_OK && status != LUA_YIELD) {
      traceback_push(L, -1);
      failure_record_secondary(L, "a cleanup of");
    }
    lua_settop(L, HEAD);
    int arguments = defer_push_next_call(L, lua_tointeger(L, MARK));
    if (arguments < 0) break;
    status = lua_pcallk(L, arguments, 0, HANDLER, 0, run_rest);
  }
  if (lua_isnil(L, MARK)) runtime_of(L)->current->has_cleanups = false;
  frame_leave(L, lua_touserdata(L, SHIELD), LUA_OK);
  return 0;
}

int cleanups_run(lua_State *L) {
  runner *self = runtime_of(L)->current;
  lua_settop(L, MARK);
  frame *shield = lua_newuserdatauv(L, sizeof *shield, 0);
  *shield = (frame){.scope.shield = true, .timeout_ns = WEIR_NEVER};
  lua_pushcfunction(L, traceback_handler);
  defer_push_head(L, self);
  frame_enter(L, shield);
  return run_rest(L, LUA_OK, 0);
}
