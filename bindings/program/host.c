#include "host.h"

#include <assert.h>
#include <errno.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/base/control.h"
#include "bindings/base/descriptors.h"
#include "bindings/base/stop.h"
#include "bindings/console/failure_handler.h"
#include "bindings/console/screen.h"
#include "bindings/memory/memory.h"
#include "bindings/output/backpressure.h"
#include "bindings/output/write.h"
#include "bindings/queue/push.h"
#include "bindings/record/code.h"
#include "bindings/record/hold_writes.h"
#include "bindings/record/journal.h"
#include "bindings/report/failures.h"
#include "bindings/report/hooks.h"
#include "bindings/report/hub.h"
#include "bindings/report/watch.h"
#include "bindings/run/lifecycle.h"
#include "bindings/task/names.h"
#include "bindings/task/unseen.h"
#include "bindings/text/print.h"
#include "bindings/text/secrets.h"
#include "bindings/wait/interrupt.h"
#include "engine/signals.h"
#include "exit.h"
#include "floor.h"
#include "library.h"
#include "prelude.h"
#include "program.h"

static void housekeeping(weir_loop *loop, bool stuck) {
  runtime *rt = runtime_of_loop(loop);
  stop_handle_requests(rt);
  inbox_deliver(&rt->inbox);
  memory_housekeeping(rt, stuck);
  backpressure_housekeeping(rt);
  hold_housekeeping(rt);
  journal_release_safe_rows(rt);
  hub_housekeeping(rt);
}

static const weir_host HOST = {
    .start = runner_start,
    .resume = runner_resume,
    .housekeeping = housekeeping,
    .finished = task_on_finished,
    .skipped = task_on_skipped,
    .task_event = watch_task,
    .stalled = watch_queue,
};

static const char *text_on_top(lua_State *L) {
  return lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error that cannot be shown";
}

static int on_panic(lua_State *L) {
  fputs("weir: unprotected error: ", standard_messages());
  print_masked(standard_messages(), text_on_top(L));
  fputs("\n", standard_messages());
  return 0;
}

/* As in the stand-alone interpreter, "@on" and "@off" switch the script's warnings. */
static void on_warning(void *data, const char *piece, int continues) {
  program_floor *state = program_floor_of(data);
  if (!state->warning_open && !continues && piece[0] == '@') {
    if (strcmp(piece, "@on") == 0) state->warnings_on = true;
    if (strcmp(piece, "@off") == 0) state->warnings_on = false;
  } else if (state->warnings_on) {
    screen_clear();
    if (!state->warning_open) fputs("Lua warning: ", standard_messages());
    print_masked(standard_messages(), piece);
    if (!continues) fputs("\n", standard_messages());
  }
  state->warning_open = continues;
}

static void seed(lua_State *L, runtime *rt) {
  program_floor_of(rt)->random_state =
      rt->settings.seeded ? (uint64_t)rt->settings.seed : uv_hrtime();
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
  backpressure_finish(rt);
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
  anchors_init(&rt->anchors, L, MAX_SHARED_VALUES);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &rt->anchors);
  if (rt->settings.then_exit) exit_after_finalizers(L);
  luaL_openlibs(L);
  keep_libraries_loaded(L);
  write_open(L);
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

static void finish_records(runtime *rt) {
  if (!journal_is_open(rt->main)) return;
  standard_flush(standard_of(stdout)); /* a reader that was given up shows as a failure */
  hold_housekeeping(rt);
  journal_close(rt);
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
    failure_of_run(rt, NULL, text_on_top(L));
    return rt->exit_status == NO_EXIT_STATUS ? 1 : rt->exit_status;
  }
  weir_loop_run(&rt->loop);
  screen_close(rt);
  failures_print_all(rt);
  report_end(rt);
  hub_finish(rt);
  backpressure_finish(rt);
  finish_records(rt);
  stop_handle_requests(rt);
  hub_exit(rt, exit_status_of(rt));
  return exit_status_of(rt);
}

/* The run may not have joined the standard streams yet, so this writes straight to stderr. */
static int fail_to_start(const runtime *rt, const char *why) {
  label message = {0};
  label_add(&message, "cannot start: %s", why);
  if (failure_handler_is_set(rt)) {
    failure_of_run(rt, NULL, message.text);
  } else {
    fprintf(stderr, "weir: %s\n", message.text);
  }
  return 1;
}

static int run_loop(runtime *rt, lua_CFunction load, void *data) {
  if (!interrupt_open(rt)) return fail_to_start(rt, strerror(errno));
  if (rt->settings.has_signals) weir_signals_open(&rt->loop);
  backpressure_open(rt);
  rt->main = memory_new_state(rt);
  rt->exit_status = rt->main ? run_state(rt, load, data) : fail_to_start(rt, "not enough memory");
  memory_close_state(rt);
  rt->exit_status = finish_output(rt); /* while a closed pipe is still harmless */
  standard_leave(&output_floor_of(rt)->backpressure.user);
  if (rt->settings.has_signals) weir_signals_close();
  interrupt_close(rt);
  return rt->exit_status;
}

static int run_attached(runtime *rt, lua_CFunction load, void *data) {
  weir_control *control = rt->settings.control;
  if (control && !control_attach(control, &rt->loop)) {
    fputs("weir: the weir_control is in use by another run\n", stderr);
    return BAD_COMMAND_LINE;
  }
  secrets_hold();
  int status = run_loop(rt, load, data);
  secrets_release();
  if (control) control_detach(control);
  return status;
}

static_assert(REPORT_VALUES_END - 1 <= MAX_SHARED_VALUES, "each shared value has a place");

/* `rt` is the start of a zeroed program_floor. */
static void init_floors(runtime *rt, const runtime_settings *settings) {
  rt->settings = *settings;
  rt->exit_status = NO_EXIT_STATUS;
  inbox_init(&rt->inbox, &rt->loop);
  weir_list_init(&rt->idle_runners);
  task_floor_init(task_floor_of(rt));
  record_floor_init(record_floor_of(rt));
  output_floor_init(output_floor_of(rt));
  report_floor_init(report_floor_of(rt));
  names_open(rt);
  report_install_hooks(rt);
}

static int run(const runtime_settings *settings, lua_CFunction load, void *data) {
  program_floor floors = {0};
  runtime *rt = (runtime *)&floors;
  init_floors(rt, settings);
  int status = weir_loop_init(&rt->loop, &HOST, settings->memory);
  if (status < 0) return fail_to_start(rt, uv_strerror(status));
  if (settings->virtual_time) weir_clock_make_virtual(&rt->loop.clock, settings->virtual_epoch);
  status = run_attached(rt, load, data);
  weir_loop_close(&rt->loop);
  return status;
}

int host_run(const runtime_settings *settings, lua_CFunction load, void *data) {
  descriptors_open();
  int status = run(settings, load, data);
  descriptors_close();
  return status;
}
