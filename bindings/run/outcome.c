#include "outcome.h"

#include "bindings/base/bundled.h"
#include "bindings/base/errors.h"
#include "bindings/base/traceback.h"
#include "bindings/queue/task_new.h"
#include "bindings/record/hold.h"
#include "bindings/report/watch.h"
#include "bindings/task/names.h"
#include "engine/lend.h"
#include "engine/shutdown.h"
#include "fail.h"
#include "listeners.h"

/* A hold-off that is longer than this is announced, since it would look like a hang. */
#define QUIET_HOLD_NS (60 * WEIR_SECOND)

/* (error) */
static void announce_hold(lua_State *L, weir_task *owner, double seconds) {
  const queue *its_queue = queue_of(owner->queue);
  anchor_push(&runtime_of(L)->anchors, L, task_of(owner)->anchor);
  int handle = lua_gettop(L);
  bundled_push_field(L, "weir.flow.retry", "announce");
  lua_pushvalue(L, 1);
  lua_pushnumber(L, seconds);
  lua_pushstring(L, its_queue->name);
  task_get(L, handle, TASK_KEY);
  lua_call(L, 4, 0);
}

static int apply_hints(lua_State *L) {
  runner *self = runtime_of(L)->current;
  weir_task *owner = weir_task_owner(self->fiber.task);
  lua_getfield(L, 1, "overload");
  if (lua_toboolean(L, -1) || error_is(L, 1, "timeout")) {
    weir_queue_back_off(owner->queue, owner);
  }
  if (!self->error_is_old && lua_getfield(L, 1, "retry_after") == LUA_TNUMBER) {
    double seconds = lua_tonumber(L, -1);
    self->error_is_old = true;
    if (seconds > 0 && queue_of(owner->queue) &&
        weir_task_hold_back(owner, weir_time_from(seconds * WEIR_SECOND)) > QUIET_HOLD_NS) {
      announce_hold(L, owner, seconds);
    }
  }
  self->error_is_old = true;
  return 0;
}

void outcome_apply_hints(lua_State *L, int index) {
  if (!lua_istable(L, index)) return;
  lua_pushvalue(L, index);
  runtime_try(L, apply_hints, 1, 0);
}

static void set_outcome(runner *self, weir_outcome outcome) {
  if (!self->uses_reserve) weir_budget_open_reserve(&self->fiber.loop->budget);
  self->uses_reserve = true;
  self->outcome = (uint8_t)outcome;
}

static void replace_with_memory_error(lua_State *L, int first) {
  lua_settop(L, first - 1);
  failure_push_memory_error(L);
}

static bool is_own_cancellation(lua_State *L, weir_task *ended, int error) {
  if (weir_reason_is_cancellation(ended->reason)) return error_is(L, error, "cancelled");
  /* A drain stops main by refusing its calls, which counts as a cancellation and not as a
   * failure. */
  if (!error_is_drain(L, error) || weir_task_owner(ended) != runtime_of(L)->main_task) {
    return false;
  }
  ended->reason = WEIR_REASON_DRAINED;
  return true;
}

WEIR_OUT_OF_LINE void outcome_decide_error(lua_State *L, runner *self, int first, int status) {
  runtime *rt = runtime_of(L);
  weir_task *ended = self->fiber.task;
  if (status == LUA_ERRMEM) replace_with_memory_error(L, first);
  set_outcome(self, is_own_cancellation(L, ended, first) ? WEIR_CANCELLED : WEIR_FAILED);
  traceback_push(L, first);
  if (self->outcome == WEIR_CANCELLED) return;
  outcome_apply_hints(L, first);
  if (ended == rt->main_task) weir_loop_halt(&rt->loop);
}

/* (task) */
static int push_reason(lua_State *L) {
  task *stopped = lua_touserdata(L, 1);
  label text = {0};
  if (stopped->core.reason == WEIR_REASON_SKIPPED) {
    watch_skip(&stopped->core);
    task_get(L, 1, TASK_CAUSE);
    failure_push_skipped(L, -1);
  } else if (stopped->core.reason == WEIR_REASON_INVALID) {
    task_push_invalid(L, 1);
  } else if (stopped->core.reason == WEIR_REASON_STRANDED) {
    queue_add_name(&text, stopped->core.queue);
    weir_push_error(L, "deadlock", "deadlock: the task is stranded in %s%s", text.text,
                    stopped->core.queue->paused ? ", which is paused" : "");
  } else {
    error_push_reason(L, stopped->core.reason);
  }
  return 1;
}

/* The task was stopped, so it does not succeed even though its code has returned. */
WEIR_OUT_OF_LINE static void override_success(lua_State *L, runner *self, int first) {
  bool cancelled = weir_reason_is_cancellation(self->fiber.task->reason);
  set_outcome(self, cancelled ? WEIR_CANCELLED : WEIR_FAILED);
  if (cancelled) return;
  lua_settop(L, first - 1);
  lua_pushvalue(L, first - 1);
  if (!runtime_try(L, push_reason, 1, 1)) failure_push_memory_error(L);
  lua_pushnil(L);
}

void outcome_settle(lua_State *L, runner *self, int first) {
  int handle = first - 1;
  task *settled = task_of(self->fiber.task);
  if (self->record) hold_unwind(runtime_of(L), NULL);
  if (self->outcome == WEIR_SUCCEEDED && settled->core.reason) override_success(L, self, first);
  if (task_floor_of(runtime_of(L))->commands[0]) names_fix_command(L, handle);
  if (self->outcome == WEIR_SUCCEEDED && settled->is_reusable &&
      self->results > settled->wanted_results && !listeners_await_success(settled)) {
    self->results = settled->wanted_results;
    lua_settop(L, handle + self->results);
  }
  if (self->outcome == WEIR_SUCCEEDED && !task_store(L, handle, settled, self->results)) {
    outcome_decide_error(L, self, first, LUA_ERRMEM);
  }
  if (self->outcome == WEIR_FAILED) failure_record(L, handle);
  weir_task_settle(&settled->core, self->outcome);
}

WEIR_RARE void outcome_fail_unstarted(runtime *rt, task *admitted) {
  lua_State *L = rt->main;
  anchor_push(&rt->anchors, L, admitted->anchor);
  int handle = lua_gettop(L);
  failure_push_memory_error(L);
  lua_pushnil(L);
  failure_record(L, handle);
  lua_settop(L, handle - 1);
  weir_task_settle(&admitted->core, WEIR_FAILED);
  weir_task_finish(&admitted->core);
}
