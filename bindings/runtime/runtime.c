#include "runtime.h"

#include <errno.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/describe/masked.h"
#include "bindings/describe/secrets.h"
#include "bindings/errors/failure.h"
#include "bindings/errors/report.h"
#include "bindings/observe/hub.h"
#include "bindings/observe/screen.h"
#include "bindings/observe/watch.h"
#include "bindings/output/pace.h"
#include "bindings/output/write.h"
#include "bindings/program/prelude.h"
#include "bindings/queue/push.h"
#include "bindings/queue/queue.h"
#include "bindings/record/code.h"
#include "bindings/record/hold.h"
#include "bindings/record/record.h"
#include "bindings/task/task.h"
#include "bindings/task/worker.h"
#include "bindings/wait/interrupt.h"
#include "control.h"
#include "descriptors.h"
#include "engine/signals.h"
#include "library.h"
#include "memory.h"

void stack_reserve(lua_State *L, int count) {
  const weir_budget *budget = &runtime_of(L)->loop.budget;
  unsigned refusals = budget->refusals;
  if (lua_checkstack(L, count)) return;
  if (budget->refusals != refusals) memory_raise(L);
  luaL_error(L, "stack overflow (too many calls, arguments or results)");
}

bool shared_is_metatable_of(lua_State *L, shared_value which, int index) {
  if (!lua_getmetatable(L, index)) return false;
  bool same = lua_topointer(L, -1) == runtime_of(L)->shared_addresses[which];
  lua_pop(L, 1);
  return same;
}

WEIR_OUT_OF_LINE bool runtime_try(lua_State *L, lua_CFunction function, int arguments,
                                  int results) {
  weir_budget *budget = &runtime_of(L)->loop.budget;
  lua_pushcfunction(L, function);
  lua_insert(L, -arguments - 1);
  weir_budget_open_reserve(budget);
  int status = lua_pcall(L, arguments, results, 0);
  weir_budget_close_reserve(budget);
  if (status != LUA_OK) lua_pop(L, 1);
  return status == LUA_OK;
}

static void tend(weir_loop *loop, bool stuck) {
  runtime *rt = runtime_of_loop(loop);
  control_answer_signals(rt);
  inbox_deliver(&rt->inbox);
  memory_tend(rt, stuck);
  pace_tend(rt);
  record_tend(rt);
  hub_tend(rt);
}

static const weir_host HOST = {
    .start = worker_start,
    .resume = worker_resume,
    .tend = tend,
    .finished = task_on_finished,
    .skipped = task_on_skipped,
    .noted = watch_task,
    .stalled = watch_queue,
};

static void print_error(lua_State *L, const char *heading) {
  fputs(heading, standard_messages());
  masked_print(standard_messages(),
               lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error that cannot be shown");
  fputs("\n", standard_messages());
}

static int on_panic(lua_State *L) {
  print_error(L, "weir: unprotected error: ");
  return 0;
}

/* As in the stand-alone interpreter, "@on" and "@off" switch the script's warnings. */
static void on_warning(void *data, const char *piece, int continues) {
  runtime *rt = data;
  if (!rt->warning_open && !continues && piece[0] == '@') {
    if (strcmp(piece, "@on") == 0) rt->warnings_on = true;
    if (strcmp(piece, "@off") == 0) rt->warnings_on = false;
  } else if (rt->warnings_on) {
    screen_wipe();
    if (!rt->warning_open) fputs("Lua warning: ", standard_messages());
    masked_print(standard_messages(), piece);
    if (!continues) fputs("\n", standard_messages());
  }
  rt->warning_open = continues;
}

static void seed(lua_State *L, runtime *rt) {
  rt->random_state = rt->settings.seeded ? (uint64_t)rt->settings.seed : uv_hrtime();
  if (!rt->settings.seeded) return;
  lua_getglobal(L, LUA_MATHLIBNAME);
  lua_getfield(L, -1, "randomseed");
  lua_pushinteger(L, rt->settings.seed);
  lua_call(L, 1, 0);
  lua_pop(L, 1);
}

/* lua_close would unload C modules, and libuv still has to call them as their handles close. */
static void keep_libraries_loaded(lua_State *L) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, "_CLIBS") == LUA_TTABLE) {
    lua_pushnil(L);
    lua_setmetatable(L, -2);
  }
  lua_pop(L, 1);
}

/* Finalizers may have written some more, or have failed to close a file. */
static int finish_output(runtime *rt) {
  rt->main = NULL;
  pace_finish(rt);
  return rt->exit_status == 0 && rt->lost_output ? 1 : rt->exit_status;
}

static int exit_now(lua_State *L) { exit(finish_output(runtime_of(L))); }

/* lua_close runs finalizers newest first, so this one is the last thing before it frees. */
static void exit_after_finalizers(lua_State *L) {
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &runtime_of(L)->settings);
  lua_pushcfunction(L, exit_now);
  lua_setfield(L, -2, "__gc");
  lua_pushvalue(L, -1);
  lua_setmetatable(L, -2);
  lua_pop(L, 1);
}

/* (load, data) */
static int set_up(lua_State *L) {
  runtime *rt = runtime_of(L);
  anchors_init(&rt->anchors, L, SHARED_VALUES);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &rt->anchors);
  if (rt->settings.then_exit) exit_after_finalizers(L);
  luaL_openlibs(L);
  keep_libraries_loaded(L);
  write_open(L);
  descriptors_adapt(L);
  bool has_progress = screen_open(L);
  code_open(L);
  library_open(L);
  seed(L, rt);
  lua_call(L, 1, LUA_MULTRET);
  code_note_chunk(L, 1);
  hub_open(L, has_progress);
  prelude_attach(L);
  rt->main_task = &push_main(L)->core;
  return 0;
}

static int run_state(runtime *rt, lua_CFunction load, void *data) {
  lua_State *L = rt->main;
  *runtime_mark(L) = (char *)rt;
  lua_atpanic(L, on_panic);
  lua_setwarnf(L, on_warning, rt);
  lua_pushcfunction(L, set_up);
  lua_pushcfunction(L, load);
  lua_pushlightuserdata(L, data);
  if (lua_pcall(L, 2, 0, 0) != LUA_OK) {
    print_error(L, "weir: ");
    return rt->exit_status == NO_EXIT_STATUS ? 1 : rt->exit_status;
  }
  weir_loop_run(&rt->loop);
  screen_close(rt);
  failures_print_all(rt);
  report_end(rt);
  hub_finish(rt);
  pace_finish(rt);
  record_finish(rt);
  control_answer_signals(rt);
  return control_exit_status(rt);
}

static int fail_to_start(const char *why) {
  fprintf(stderr, "weir: cannot start: %s\n", why);
  return 1;
}

static int run_loop(runtime *rt, lua_CFunction load, void *data) {
  if (!interrupt_open(rt)) return fail_to_start(strerror(errno));
  if (rt->settings.has_signals) weir_signals_open(&rt->loop);
  pace_open(rt);
  rt->main = memory_new_state(rt);
  rt->exit_status = rt->main ? run_state(rt, load, data) : fail_to_start("not enough memory");
  memory_close_state(rt);
  rt->exit_status = finish_output(rt); /* while a closed pipe is still harmless */
  standard_leave(&rt->pace.user);
  if (rt->settings.has_signals) weir_signals_close();
  interrupt_close(rt);
  return rt->exit_status;
}

static int run(const runtime_settings *settings, lua_CFunction load, void *data) {
  runtime rt = {.settings = *settings, .exit_status = NO_EXIT_STATUS};
  inbox_init(&rt.inbox, &rt.loop);
  weir_list_init(&rt.idle_workers);
  weir_list_init(&rt.unprinted);
  weir_list_init(&rt.records.printing);
  weir_list_init(&rt.written_files);
  weir_list_init(&rt.watch.events);
  int status = weir_loop_init(&rt.loop, &HOST, settings->memory);
  if (status < 0) return fail_to_start(uv_strerror(status));
  if (settings->virtual_time) weir_clock_make_virtual(&rt.loop.clock, settings->virtual_epoch);
  secrets_hold();
  status = run_loop(&rt, load, data);
  secrets_release();
  weir_loop_close(&rt.loop);
  return status;
}

int runtime_run(const runtime_settings *settings, lua_CFunction load, void *data) {
  descriptors_open();
  int status = run(settings, load, data);
  descriptors_close();
  return status;
}
