#include "recorded.h"

#include <stdlib.h>

#include "bindings/base/bundled.h"
#include "bindings/base/traceback.h"
#include "bindings/record/hold_rows.h"
#include "bindings/record/identity.h"
#include "bindings/record/journal.h"
#include "bindings/task/task.h"
#include "bindings/wait/wait.h"
#include "cleanups.h"

/* The stack of recorded_run_step and recorded_run_task. The results take the place of the call. */
enum { IDENTITY = 1, LABEL, CALL };

static void look_up(lua_State *L, int call_end, lua_KFunction then) {
  wait_check(L); /* fail before the work if its result could not be stored */
  journal_push_method(L, "load");
  lua_pushvalue(L, IDENTITY);
  lua_pushvalue(L, LABEL);
  lua_pushinteger(L, hold_current_id(runtime_of(L)));
  lua_callk(L, 4, LUA_MULTRET, call_end, then);
}

/* Any number of results may have used up the stack. What a call returns after hiding a
 * cancellation may be anything. */
static void end_call(lua_State *L) {
  stack_reserve(L, 5);
  wait_end(L);
}

static int return_reused(lua_State *L, int status, lua_KContext call_end) {
  (void)status;
  return lua_gettop(L) - (int)call_end - 1;
}

/* After the call is the id of the record's rows, or 0; then the results. A result that is still
 * held for other work has its complement: it is good enough to go on with, but not to be kept. */
static int reuse(lua_State *L, int call_end) {
  runtime *rt = runtime_of(L);
  int64_t record_id = lua_tointeger(L, call_end + 1);
  if (record_id < 0) {
    hold_invalidate(rt);
    record_id = ~record_id;
  }
  if (record_id != 0) {
    stack_reserve(L, LUA_MINSTACK);
    bundled_push_field(L, "weir.resume", "reuse_rows");
    lua_pushvalue(L, LABEL);
    lua_pushinteger(L, record_id);
    lua_pushinteger(L, hold_current_id(rt));
    lua_pushboolean(L, identity_note_rows_written(L, record_id));
    lua_callk(L, 4, 0, call_end, return_reused);
  }
  return return_reused(L, LUA_OK, call_end);
}

static void begin(lua_State *L) {
  hold_begin(L, lua_tostring(L, LABEL));
  int64_t outer_id = hold_link(runtime_of(L));
  if (!outer_id) return;
  stack_reserve(L, LUA_MINSTACK);
  bundled_push_field(L, "weir.resume", "link_rows");
  lua_pushinteger(L, outer_id);
  lua_pushinteger(L, hold_current_id(runtime_of(L)));
  lua_call(L, 2, 0);
}

static int kept(lua_State *L, int status, lua_KContext hold) {
  (void)status;
  hold_end(runtime_of(L), hold == HOLD_HELD ? (uint32_t)lua_tointeger(L, 1) : 0);
  return lua_gettop(L) - 1;
}

/* Lua's functions report a failure by returning `nil, err`. */
static bool results_are_an_error(lua_State *L) {
  return lua_isnil(L, CALL) && !lua_isnoneornil(L, CALL + 1);
}

static int keep(lua_State *L) {
  runtime *rt = runtime_of(L);
  hold_status hold = hold_check(rt);
  if (hold == HOLD_NEVER || results_are_an_error(L)) {
    hold_end(rt, 0);
    return lua_gettop(L) - LABEL;
  }
  int64_t record_id = hold_close_rows(rt, hold);
  stack_reserve(L, LUA_MINSTACK);
  if (record_id) identity_note_rows_written(L, record_id);
  if (hold == HOLD_HELD) {
    lua_pushinteger(L, hold_outer_id(rt));
  } else {
    lua_pushnil(L);
  }
  lua_pushinteger(L, record_id);
  lua_rotate(L, CALL, 2);
  journal_push_method(L, "keep");
  lua_rotate(L, IDENTITY, 2);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, hold, kept);
  return kept(L, LUA_OK, hold);
}

static int step_returned(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  end_call(L);
  return keep(L);
}

static int run_and_keep_step(lua_State *L) {
  begin(L);
  lua_callk(L, lua_gettop(L) - CALL, LUA_MULTRET, 0, step_returned);
  return step_returned(L, LUA_OK, 0);
}

static int step_ended(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  recorded_frame *own = lua_touserdata(L, CALL);
  if (own->claims) anchor_drop(&runtime_of(L)->anchors, &own->claims);
  hold_unwind(runtime_of(L), own->former_record);
  if (frame_leave(L, &own->frame, status)) return lua_gettop(L) - CALL - 1;
  stack_reserve(L, 4);
  traceback_push(L, -1);
  return traceback_rethrow(L);
}

static int step_looked_up(lua_State *L, int status, lua_KContext call_end) {
  (void)status;
  end_call(L);
  if (lua_gettop(L) > call_end) return reuse(L, (int)call_end);
  recorded_frame *own = lua_newuserdatauv(L, sizeof *own, 0);
  *own = (recorded_frame){.frame = {.kind = FRAME_OF_RECORDED_STEP, .timeout_ns = WEIR_NEVER},
                          .former_record = runtime_of(L)->current->record};
  own->identity = lua_tolstring(L, IDENTITY, &own->identity_length);
  lua_pushcfunction(L, traceback_handler);
  lua_pushcfunction(L, run_and_keep_step);
  lua_pushvalue(L, IDENTITY);
  lua_pushvalue(L, LABEL);
  lua_rotate(L, CALL, 5);
  frame_enter(L, &own->frame);
  return step_ended(L, lua_pcallk(L, (int)call_end, LUA_MULTRET, CALL + 1, 0, step_ended), 0);
}

int recorded_run_step(lua_State *L) {
  int call_end = lua_gettop(L);
  look_up(L, call_end, step_looked_up);
  return step_looked_up(L, LUA_OK, call_end);
}

static int task_cleaned(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  task *running = task_of(runtime_of(L)->current->fiber.task);
  task_extras_of(running)->gave_error = results_are_an_error(L);
  return keep(L);
}

/* A cleanup may be what completes the work, so cleanups run before the result is kept. */
static int task_ended(lua_State *L, int status, lua_KContext unused) {
  end_call(L);
  if (runtime_of(L)->current->has_cleanups) {
    lua_pushcfunction(L, cleanups_run);
    lua_callk(L, 0, 0, 0, task_cleaned);
  }
  return task_cleaned(L, status, unused);
}

static int task_looked_up(lua_State *L, int status, lua_KContext call_end) {
  weir_task *running = runtime_of(L)->current->fiber.task;
  end_call(L);
  if (lua_gettop(L) > call_end) return reuse(L, (int)call_end);
  if (!running->running) { /* it began as a replay, but has no kept result */
    weir_task_readmit(running, 0);
    return lua_yieldk(L, 0, call_end, task_looked_up);
  }
  begin(L);
  lua_callk(L, (int)call_end - CALL, LUA_MULTRET, 0, task_ended);
  return task_ended(L, status, 0);
}

int recorded_run_task(lua_State *L) {
  int call_end = lua_gettop(L);
  look_up(L, call_end, task_looked_up);
  return task_looked_up(L, LUA_OK, call_end);
}
