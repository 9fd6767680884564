#include "steps.h"

#include "attempt.h"
#include "bindings/base/traceback.h"
#include "bindings/queue/defaults.h"
#include "bindings/record/identity.h"
#include "bindings/record/journal.h"
#include "bindings/record/workflow.h"
#include "bindings/task/chain.h"
#include "bindings/task/job_read.h"
#include "bindings/task/task.h"
#include "recorded.h"

int chain_new(lua_State *L) {
  job checked;
  lua_settop(L, 1);
  job_read(L, 1, &checked);
  chain_push(L, &checked);
  return 1;
}

int chain_new_for_node(lua_State *L) {
  enum { JOB = 1, NAME };
  job checked;
  lua_settop(L, NAME);
  job_read(L, JOB, &checked);
  if (lua_isfunction(L, JOB) || (lua_istable(L, JOB) && checked.body != JOB)) {
    checked.given = (checked.given | 1U << JOB_NAME) & ~(1U << JOB_NEEDS);
    checked.at[JOB_NEEDS] = 0;
    if (!checked.at[JOB_NAME]) checked.at[JOB_NAME] = NAME;
  }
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
    lua_callk(L, count, LUA_MULTRET, 0, return_all);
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
static int call_with_resume_file(lua_State *L) {
  const job *self = lua_touserdata(L, 1);
  if (!self->at[JOB_RECORD] || !journal_is_open(L)) return call_unrecorded(L);
  job_check_inner(L, self);
  int count = lua_gettop(L) - 1;
  job recorded = JOB_DEFAULTS;
  stack_reserve(L, JOB_OPTION_COUNT + LUA_MINSTACK);
  chain_load(L, 1, &recorded);
  identity_push(L, &recorded, 2, count);
  lua_pushvalue(L, recorded.at[JOB_RECORD]);
  lua_rotate(L, count + 2, 2);
  lua_settop(L, count + 3);
  lua_pushcfunction(L, call_unrecorded);
  lua_rotate(L, 1, 3);
  return recorded_run_step(L);
}

/* (chain, ...) In a handler of a stored job, the job is asked for a result before the file is. */
static int chain_call(lua_State *L) {
  const job *self = lua_touserdata(L, 1);
  if (!self->at[JOB_RECORD] || !workflow_is_hooked(L)) return call_with_resume_file(L);
  int top = lua_gettop(L);
  job recorded = JOB_DEFAULTS;
  stack_reserve(L, JOB_OPTION_COUNT + LUA_MINSTACK);
  chain_load(L, 1, &recorded);
  workflow_push_hook(L, "step", &recorded);
  lua_pushcfunction(L, call_with_resume_file);
  lua_rotate(L, 1, 4);
  lua_settop(L, top + 4);
  lua_callk(L, top + 3, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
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
  int64_t timeout_ns = task_timeout(lua_touserdata(L, 1));
  lua_pushcfunction(L, traceback_handler);
  lua_getiuservalue(L, 1, TASK_BODY);
  task_push_retry(L, 1);
  lua_pushnil(L);
  task_push_values(L, 1);
  return attempts_run(L, timeout_ns, true);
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
  return recorded_run_task(L);
}

void chain_open(lua_State *L) {
  luaL_newmetatable(L, "weir.chain");
  lua_pushcfunction(L, chain_call);
  lua_setfield(L, -2, "__call");
  lua_pushliteral(L, "weir.chain");
  lua_setfield(L, -2, "__metatable");
  shared_set(L, CHAIN_METATABLE);
}
