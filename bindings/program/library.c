#include "library.h"

#include <lualib.h>

#include "bindings/base/bundled.h"
#include "bindings/base/errors.h"
#include "bindings/base/masked.h"
#include "bindings/memory/memory.h"
#include "bindings/queue/cost.h"
#include "bindings/queue/drain.h"
#include "bindings/queue/floor.h"
#include "bindings/queue/methods.h"
#include "bindings/queue/push.h"
#include "bindings/queue/queue_options.h"
#include "bindings/report/dump.h"
#include "bindings/run/steps.h"
#include "bindings/run/task_methods.h"
#include "bindings/sync/channel.h"
#include "bindings/sync/semaphore.h"
#include "bindings/wait/coroutine.h"
#include "bindings/wait/defer.h"
#include "bindings/wait/suspend.h"
#include "bindings/wait/timeout.h"
#include "bindings/wait/wait.h"
#include "core.h"
#include "exit.h"
#include "support.h"

static int read_now(lua_State *L) {
  lua_pushnumber(L, (double)weir_clock_now(&runtime_of(L)->loop.clock) / WEIR_SECOND);
  return 1;
}

static int read_time(lua_State *L) {
  lua_pushnumber(L, weir_clock_unix_time(&runtime_of(L)->loop.clock));
  return 1;
}

/* Calls the default queue's method whose name is the upvalue. */
static int call_on_default(lua_State *L) {
  shared_push(L, DEFAULT_QUEUE);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_gettable(L, -2);
  lua_insert(L, -2);
  lua_rotate(L, 1, 2);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

static int os_execute(lua_State *L) {
  bundled_push_field(L, "weir.process", "execute");
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

static void push_weir(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"queue", queue_new},          {"chain", chain_new},
      {"step", chain_step},          {"spawn", push_spawn},
      {"current", task_current},     {"timeout", scope_timeout},
      {"shield", scope_shield},      {"defer", defer_add},
      {"suspend", suspend_for_wake}, {"sleep", wait_sleep},
      {"yield", wait_yield},         {"now", read_now},
      {"time", read_time},           {"memory", memory_read},
      {"dump", dump_text},           {"spend", cost_spend},
      {"stop", exit_stop},           {"stopping", exit_is_stopping},
      {"secret", masked_declare},    {NULL, NULL},
  };
  static const char *const on_default[] = {"push", "unshift", "limit",  "rate", "wait",
                                           "each", "map",     "stream", "graph"};
  static const bundled_field lazy_fields[] = {
      {"all", "weir.flow.parallel", "all"},
      {"race", "weir.flow.parallel", "race"},
      {"main", "weir.commands.main", NULL},
      {"every", "weir.schedule", "every"},
      {"cron", "weir.schedule", "cron"},
      {"signal", "weir.schedule", "signal"},
      {"channel", "weir.channel", NULL},
      {"semaphore", "weir.semaphore", NULL},
      {"limiter", "weir.sync.limiter", "new"},
      {"batch", "weir.sync.batch", "new"},
      {"run", "weir.process", "run"},
      {"capture", "weir.process", "capture"},
      {"lines", "weir.process", "lines"},
      {"quote", "weir.process", "quote"},
      {"fs", "weir.fs", NULL},
      {"json", "weir.json", NULL},
      {"csv", "weir.csv", NULL},
      {"hash", "weir.hash", NULL},
      {"base64", "weir.base64", NULL},
      {"http", "weir.http", NULL},
      {"threads", "weir.threads", NULL},
      {"resume", "weir.resume", "open"},
      {"jobs", "weir.jobs", NULL},
      {"etcd", "weir.etcd", NULL},
      {"kafka", "weir.kafka", NULL},
      {"sql", "weir.sql", NULL},
      {"observe", "weir.observe.hub", "observe"},
      {"snapshot", "weir.observe.snapshot", "take"},
      {"log", "weir.log", NULL},
      {"support", "weir.support", NULL},
      {"cores", "weir.cores", NULL},
      {NULL, NULL, NULL},
  };
  lua_createtable(L, 0, 32);
  luaL_setfuncs(L, functions, 0);
  for (size_t i = 0; i < sizeof on_default / sizeof *on_default; i++) {
    lua_pushstring(L, on_default[i]);
    lua_pushcclosure(L, call_on_default, 1);
    lua_setfield(L, -2, on_default[i]);
  }
  shared_push(L, DEFAULT_QUEUE);
  lua_setfield(L, -2, "default");
  bundled_add_lazily(L, lazy_fields);
}

void library_open(lua_State *L) {
  static const luaL_Reg os_functions[] = {
      {"execute", os_execute},
      {"exit", exit_from_script},
      {NULL, NULL},
  };
  static const luaL_Reg built_in[] = {
      {"weir.channel", channel_open},        {"weir.core", core_open},
      {"weir.cores", core_count_cores},      {"weir.semaphore", semaphore_open},
      {"weir.support.native", support_open}, {NULL, NULL},
  };
  coroutine_adapt(L);
  lua_getglobal(L, LUA_OSLIBNAME);
  luaL_setfuncs(L, os_functions, 0);
  lua_pop(L, 1);
  drain_open(L);
  bundled_open(L, built_in);
  errors_open(L);
  failures_open(L);
  job_open(L);
  chain_open(L);
  task_open(L);
  queue_open(L);

  shared_push(L, BUNDLED_MODULES);
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  push_weir(L);
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "weir");
  lua_setfield(L, -3, "weir");
  lua_pop(L, 2);
}
