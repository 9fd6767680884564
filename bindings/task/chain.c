#include "chain.h"

#include "attempt.h"
#include "bindings/errors/traceback.h"
#include "bindings/record/record.h"
#include "bindings/runtime/library.h"
#include "bindings/wait/wait.h"
#include "task.h"

/* A chain is a userdata that holds a `job`. Its user values are what that refers to: each option
 * at its number plus one, then the body. */
enum { CHAIN_BODY = JOB_OPTION_COUNT + 1 };

static int run_steps_from(lua_State *L, int status, lua_KContext position) {
  (void)status;
  const worker *self = runtime_of(L)->current;
  for (;; position++) {
    int count = lua_gettop(L);
    if (count > LUA_MINSTACK / 2) stack_reserve(L, LUA_MINSTACK);
    if (lua_rawgeti(L, lua_upvalueindex(1), position) == LUA_TNIL) {
      lua_pop(L, 1);
      return count;
    }
    if (self) wait_check_cancelled(L, self); /* the step before may have hidden it */
    if (count > 0) lua_insert(L, 1);
    lua_callk(L, count, LUA_MULTRET, position + 1, run_steps_from);
  }
}

static int run_steps(lua_State *L) { return run_steps_from(L, LUA_OK, 1); }

void chain_push_steps(lua_State *L) { lua_pushcclosure(L, run_steps, 1); }

void chain_push(lua_State *L, const job *checked) {
  job *self = lua_newuserdatauv(L, sizeof *self, CHAIN_BODY);
  *self = *checked;
  for (int option = 0; option < JOB_OPTION_COUNT; option++) {
    if (!checked->at[option]) continue;
    lua_pushvalue(L, checked->at[option]);
    lua_setiuservalue(L, -2, option + 1);
  }
  lua_pushvalue(L, checked->body);
  lua_setiuservalue(L, -2, CHAIN_BODY);
  shared_push(L, CHAIN_METATABLE);
  lua_setmetatable(L, -2);
}

static bool is_chain(lua_State *L, int index) {
  return shared_is_metatable_of(L, CHAIN_METATABLE, index);
}

bool chain_load(lua_State *L, int index, job *loaded) {
  if (!is_chain(L, index)) return false;
  *loaded = *(const job *)lua_touserdata(L, index);
  int top = lua_gettop(L);
  for (int option = 0; loaded->given >> option; option++) {
    if (!loaded->at[option]) continue;
    lua_getiuservalue(L, index, option + 1);
    loaded->at[option] = ++top;
  }
  lua_getiuservalue(L, index, CHAIN_BODY);
  loaded->body = top + 1;
  return true;
}

void chain_descend(lua_State *L) {
  for (int step = lua_gettop(L);; lua_settop(L, step)) {
    if (lua_tocfunction(L, step) == run_steps) {
      lua_getupvalue(L, step, 1);
      lua_rawgeti(L, -1, 1);
    } else if (!is_chain(L, step)) {
      return;
    } else if (lua_getiuservalue(L, step, JOB_NAME + 1) != LUA_TSTRING) {
      lua_getiuservalue(L, step, CHAIN_BODY);
    }
    lua_replace(L, step);
  }
}

void chain_each_step(lua_State *L, int index, void (*visit)(lua_State *L, void *data), void *data) {
  stack_reserve(L, LUA_MINSTACK);
  if (lua_tocfunction(L, index) == run_steps) {
    lua_getupvalue(L, index, 1);
    for (int position = 1; lua_rawgeti(L, -1, position) != LUA_TNIL; position++) {
      chain_each_step(L, lua_gettop(L), visit, data);
      lua_pop(L, 1);
    }
    lua_pop(L, 1);
  } else if (is_chain(L, index)) {
    lua_getiuservalue(L, index, CHAIN_BODY);
    chain_each_step(L, lua_gettop(L), visit, data);
  } else {
    lua_pushvalue(L, index);
    visit(L, data);
  }
  lua_pop(L, 1);
}

int chain_new(lua_State *L) {
  job checked;
  lua_settop(L, 1);
  job_read(L, 1, &checked);
  chain_push(L, &checked);
  return 1;
}

static void push_option(lua_State *L, const job *from, job_option option) {
  if (from->at[option]) {
    lua_pushvalue(L, from->at[option]);
  } else {
    lua_pushnil(L);
  }
}

/* (chain, ...) */
static int call_unrecorded(lua_State *L) {
  int count = lua_gettop(L) - 1;
  job inner = JOB_DEFAULTS;
  stack_reserve(L, JOB_OPTION_COUNT + LUA_MINSTACK);
  chain_load(L, 1, &inner);
  if (!(inner.given & ~(1U << JOB_RECORD | 1U << JOB_VERSION))) {
    lua_replace(L, 1);
    lua_settop(L, 1 + count);
    lua_callk(L, count, LUA_MULTRET, 0, library_return_all);
    return lua_gettop(L);
  }
  job_check_inner(L, &inner);
  job_compute(L, &inner, 2, count);
  lua_pushcfunction(L, traceback_handler);
  lua_pushvalue(L, inner.body);
  push_option(L, &inner, JOB_RETRY);
  push_option(L, &inner, JOB_NAME);
  lua_rotate(L, 2, 4);
  lua_settop(L, 5 + count);
  return attempts_run(L, inner.timeout_ns, false);
}

/* (chain, ...) */
static int chain_call(lua_State *L) {
  const job *self = lua_touserdata(L, 1);
  if (!self->at[JOB_RECORD] || !record_is_on(L)) return call_unrecorded(L);
  job_check_inner(L, self);
  int count = lua_gettop(L) - 1;
  job recorded = JOB_DEFAULTS;
  stack_reserve(L, JOB_OPTION_COUNT + LUA_MINSTACK);
  chain_load(L, 1, &recorded);
  record_identify(L, &recorded, 2, count);
  lua_pushvalue(L, recorded.at[JOB_RECORD]);
  lua_rotate(L, count + 2, 2);
  lua_settop(L, count + 3);
  lua_pushcfunction(L, call_unrecorded);
  lua_rotate(L, 1, 3);
  return record_run_step(L);
}

int chain_step(lua_State *L) {
  int count = lua_gettop(L) - 2;
  job checked;
  lua_settop(L, count < 0 ? 2 : count + 2);
  job_read(L, 2, &checked);
  lua_pushvalue(L, 1);
  job_take_option(L, &checked, JOB_RECORD);
  chain_push(L, &checked);
  lua_replace(L, 2);
  lua_settop(L, count + 2);
  lua_remove(L, 1);
  return chain_call(L);
}

/* (task) */
static int run_attempts(lua_State *L) {
  const task_extras *extras = task_extras_of(lua_touserdata(L, 1));
  lua_pushcfunction(L, traceback_handler);
  lua_getiuservalue(L, 1, TASK_BODY);
  task_get(L, 1, TASK_RETRY);
  lua_pushnil(L);
  task_push_values(L, 1);
  return attempts_run(L, extras ? extras->timeout_ns : WEIR_NEVER, true);
}

int chain_run_task(lua_State *L) {
  const task_extras *extras = task_extras_of(lua_touserdata(L, 1));
  if (!extras || !extras->recorded) return run_attempts(L);
  task_get(L, 1, TASK_IDENTITY);
  task_get(L, 1, TASK_LABEL);
  if (task_needs_attempts(extras)) {
    lua_pushcfunction(L, run_attempts);
    lua_pushvalue(L, 1);
  } else {
    lua_getiuservalue(L, 1, TASK_BODY);
    task_push_values(L, 1);
  }
  lua_remove(L, 1);
  return record_run_task(L);
}

void chain_open(lua_State *L) {
  luaL_newmetatable(L, "weir.chain");
  lua_pushcfunction(L, chain_call);
  lua_setfield(L, -2, "__call");
  lua_pushliteral(L, "weir.chain");
  lua_setfield(L, -2, "__metatable");
  shared_set(L, CHAIN_METATABLE);
}
