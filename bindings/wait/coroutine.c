#include "coroutine.h"

#include <lualib.h>

#include "bindings/base/runner.h"
#include "interrupt.h"
#include "scope.h"

static lua_State *check_coroutine(lua_State *L) {
  lua_State *co = lua_tothread(L, 1);
  luaL_argexpected(L, co, 1, "coroutine");
  return co;
}

static bool is_task_level(lua_State *L) {
  const runner *self = runtime_of(L)->current;
  return self && self->thread == L;
}

static void set_running(runtime *rt, lua_State *L) { rt->running = rt->current->innermost = L; }

/* lua_resume, with the runtime knowing which coroutine runs and whether it can wait. */
static int tracked_resume(lua_State *L, lua_State *co, int arguments, int *results) {
  runtime *rt = runtime_of(L);
  if (L != rt->running) return lua_resume(co, L, arguments, results);
  runner *self = rt->current;
  bool pins = !lua_isyieldable(L);
  self->pinned += pins;
  set_running(rt, co);
  int status = lua_resume(co, L, arguments, results);
  self->pinned -= pins;
  rt->running = L;
  if (!runner_is_waiting(self)) self->innermost = L;
  interrupt_follow(L);
  return status;
}

static const char YIELD_REFUSED[] = "cannot yield out of an open timeout, shield or step";

/* The innermost scope, if `co` has opened it. */
static frame *open_in(lua_State *co) {
  const runner *self = runtime_of(co)->current;
  frame *open = self ? frame_of(self->fiber.scope) : NULL;
  return open && open->thread == co ? open : NULL;
}

/* A C module's own lua_yield gets past co_suspend. Such a coroutine can never go on. */
static bool abandon_scopes(lua_State *L, lua_State *co) {
  if (!open_in(co)) return false;
  for (frame *open; (open = open_in(co));) frame_leave(L, open, LUA_ERRRUN);
  coroutine_set_held(co, true);
  return true;
}

static int fail_with(lua_State *L, const char *message) {
  lua_pushstring(L, message);
  return -1;
}

/* Resumes `co`. Returns the number of results, or -1 with an error on top; or, if the coroutine
 * waits, yields and goes on in `again`. */
static int resume(lua_State *L, lua_State *co, int arguments, lua_KFunction again) {
  if (coroutine_is_held(co)) return fail_with(L, "cannot resume non-suspended coroutine");
  if (!lua_checkstack(co, arguments)) return fail_with(L, "too many arguments to resume");
  lua_xmove(L, co, arguments);
  int results = 0;
  int status = tracked_resume(L, co, arguments, &results);
  if (status != LUA_OK && status != LUA_YIELD) {
    lua_xmove(co, L, 1);
    return -1;
  }
  const runner *self = runtime_of(L)->current;
  if (status == LUA_YIELD && self && runner_is_waiting(self)) {
    coroutine_set_held(co, true);
    return lua_yieldk(L, 0, 0, again);
  }
  if (status == LUA_YIELD && abandon_scopes(L, co)) return weir_misuse(L, YIELD_REFUSED);
  if (!lua_checkstack(L, results + 1)) {
    lua_pop(co, results);
    return fail_with(L, "too many results to resume");
  }
  lua_xmove(co, L, results);
  return results;
}

static int resume_and_report(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  lua_State *co = lua_tothread(L, 1);
  if (status == LUA_YIELD) coroutine_set_held(co, false);
  int results = resume(L, co, lua_gettop(L) - 1, resume_and_report);
  int count = results < 0 ? 1 : results;
  lua_pushboolean(L, results >= 0);
  lua_insert(L, -count - 1);
  return count + 1;
}

static int co_resume(lua_State *L) {
  check_coroutine(L);
  return resume_and_report(L, LUA_OK, 0);
}

static int resume_or_raise(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  lua_State *co = lua_tothread(L, lua_upvalueindex(1));
  if (status == LUA_YIELD) coroutine_set_held(co, false);
  int results = resume(L, co, lua_gettop(L), resume_or_raise);
  if (results >= 0) return results;
  if (lua_status(co) != LUA_ERRMEM && lua_type(L, -1) == LUA_TSTRING) {
    luaL_where(L, 1);
    lua_insert(L, -2);
    lua_concat(L, 2);
  }
  return lua_error(L);
}

static int call_wrapped(lua_State *L) { return resume_or_raise(L, LUA_OK, 0); }

static int body_ended(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  return status == LUA_OK || status == LUA_YIELD ? lua_gettop(L) : lua_error(L);
}

/* Lua closes a failed wrap's variables where they cannot wait; under a protected call they can. */
static int run_body(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  return body_ended(L, lua_pcallk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, 0, body_ended), 0);
}

static int co_wrap(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_State *co = lua_newthread(L);
  lua_pushvalue(L, 1);
  lua_pushcclosure(L, run_body, 1);
  lua_xmove(L, co, 1);
  lua_pushcclosure(L, call_wrapped, 1);
  return 1;
}

static int co_suspend(lua_State *L) {
  if (is_task_level(L)) return weir_misuse(L, "attempt to yield from outside a coroutine");
  if (open_in(L)) return weir_misuse(L, YIELD_REFUSED);
  return lua_yield(L, lua_gettop(L));
}

static int call_original(lua_State *L) { return lua_tocfunction(L, lua_upvalueindex(1))(L); }

/* One that is in the middle of a wait is as busy as one that has resumed another. */
static int co_status(lua_State *L) {
  lua_State *co = check_coroutine(L);
  if (co == L || !coroutine_is_held(co)) return call_original(L);
  lua_pushliteral(L, "normal");
  return 1;
}

static int co_close(lua_State *L) {
  runtime *rt = runtime_of(L);
  lua_State *co = check_coroutine(L);
  if (co != L && coroutine_is_held(co)) return luaL_error(L, "cannot close a normal coroutine");
  if (L != rt->running || lua_status(co) == LUA_OK) return call_original(L);
  set_running(rt, co); /* its closing methods may never end either */
  int results = call_original(L);
  set_running(rt, L);
  return results;
}

static int co_running(lua_State *L) {
  bool is_main = lua_pushthread(L);
  lua_pushboolean(L, is_main || is_task_level(L));
  return 2;
}

static int co_isyieldable(lua_State *L) {
  lua_State *co = lua_isnone(L, 1) ? L : check_coroutine(L);
  lua_pushboolean(L, lua_isyieldable(co) && !is_task_level(co));
  return 1;
}

/* lua_resume makes these messages outside any protected call, where a lack of memory aborts the
 * process. They are short strings, so while they are kept here, making one allocates nothing. */
static void keep_resume_messages(lua_State *L) {
  static const char *const messages[] = {
      "cannot resume dead coroutine",
      "cannot resume non-suspended coroutine",
      "C stack overflow",
      "error in error handling",
      NULL,
  };
  lua_newtable(L);
  for (int i = 0; messages[i]; i++) {
    lua_pushstring(L, messages[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_rawsetp(L, LUA_REGISTRYINDEX, messages);
}

void coroutine_adapt(lua_State *L) {
  static const luaL_Reg adapted[] = {
      {"resume", co_resume},           {"wrap", co_wrap},   {"yield", co_suspend},
      {"status", co_status},           {"close", co_close}, {"running", co_running},
      {"isyieldable", co_isyieldable}, {NULL, NULL},
  };
  keep_resume_messages(L);
  lua_getglobal(L, LUA_COLIBNAME);
  for (const luaL_Reg *entry = adapted; entry->name; entry++) {
    lua_getfield(L, -1, entry->name);
    lua_pushcclosure(L, entry->func, 1);
    lua_setfield(L, -2, entry->name);
  }
  lua_pop(L, 1);
}
