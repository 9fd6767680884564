#include "core.h"

#include <math.h>

#include "bindings/base/check.h"
#include "bindings/base/descriptors.h"
#include "bindings/base/errors.h"
#include "bindings/base/masked.h"
#include "bindings/base/traceback.h"
#include "bindings/output/draft.h"
#include "bindings/output/file.h"
#include "bindings/output/write.h"
#include "bindings/queue/drain.h"
#include "bindings/queue/failure_set.h"
#include "bindings/queue/feed.h"
#include "bindings/queue/group.h"
#include "bindings/queue/push.h"
#include "bindings/queue/stream.h"
#include "bindings/record/code.h"
#include "bindings/record/hold.h"
#include "bindings/record/hold_tasks.h"
#include "bindings/record/hold_writes.h"
#include "bindings/record/journal.h"
#include "bindings/record/workflow.h"
#include "bindings/report/hub.h"
#include "bindings/report/watch.h"
#include "bindings/run/steps.h"
#include "bindings/run/task_methods.h"
#include "bindings/task/summary.h"
#include "bindings/task/unseen.h"
#include "bindings/wait/retry_no_memory.h"
#include "bindings/wait/suspend.h"
#include "bindings/wait/timeout.h"
#include "bindings/wait/wait.h"
#include "engine/lend.h"
#include "exit.h"
#include "floor.h"
#include "listen.h"

int core_count_cores(lua_State *L) {
  lua_pushinteger(L, weir_platform_cores());
  return 1;
}

static int is_resuming(lua_State *L) {
  lua_pushboolean(L, journal_is_open(L));
  return 1;
}

/* SplitMix64. Apart from math.random, so that a script's draws and weir's do not shift each
 * other. */
static int core_random(lua_State *L) {
  uint64_t bits = program_floor_of(runtime_of(L))->random_state += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  lua_pushnumber(L, (double)((bits ^ bits >> 31) >> 11) * 0x1p-53);
  return 1;
}

static int core_is_task(lua_State *L) {
  lua_pushboolean(L, task_test(L, 1) != NULL);
  return 1;
}

static int core_ending(lua_State *L) {
  const weir_task *core = &task_test(L, 1)->core;
  if (!core->outcome) return 0;
  lua_pushstring(L, task_ending(core));
  lua_pushinteger(L, weir_task_end_order(core));
  return 2;
}

static int core_stop_error(lua_State *L) {
  const queue *stopped = queue_check(L);
  if (stopped->has_cause) push_closed_error(L, stopped);
  return stopped->has_cause;
}

static int core_is_refusal(lua_State *L) {
  lua_pushboolean(L, error_is_drain(L, 1) || error_is(L, 1, "closed"));
  return 1;
}

static int core_is_drain(lua_State *L) {
  lua_pushboolean(L, error_is_drain(L, 1));
  return 1;
}

static int core_acts_for_main(lua_State *L) {
  lua_pushboolean(L, weir_task_owner(runner_check(L)->fiber.task) == runtime_of(L)->main_task);
  return 1;
}

static int core_check_cancelled(lua_State *L) {
  wait_check_cancelled(L, runner_check(L));
  return 0;
}

static int core_raise_drained(lua_State *L) {
  runtime_of(L)->loop.left_undone = true;
  return drain_raise(L);
}

static int core_rethrow(lua_State *L) {
  runner_check(L);
  lua_settop(L, 1);
  traceback_push(L, 1);
  return traceback_rethrow(L);
}

/* (error, pause) */
static int core_count_as_retry(lua_State *L) {
  weir_task *running = runner_check(L)->fiber.task;
  int64_t pause_ns = check_time(L, 2, "pause");
  lua_settop(L, 1);
  traceback_push(L, 1);
  if (running->queue->loop->watched) watch_retry(L, 1, pause_ns, true);
  running->retried = running->unwatched = true;
  return 0;
}

static int core_unwatch(lua_State *L) {
  weir_task *running = runner_check(L)->fiber.task;
  running->retried = running->unwatched = true;
  return 0;
}

/* (task, attempts, seconds) */
static int core_backdate(lua_State *L) {
  weir_task *pushed = &task_test(L, 1)->core;
  double waited = luaL_checknumber(L, 3);
  pushed->attempts += (uint32_t)luaL_checkinteger(L, 2);
  if (waited > 0 && waited < INT32_MAX) pushed->since_ns -= weir_time_from(waited * WEIR_SECOND);
  return 0;
}

static int core_has_exited(lua_State *L) {
  lua_pushboolean(L, task_test(L, 1)->core.id == program_floor_of(runtime_of(L))->exiting_id);
  return 1;
}

static int core_count(lua_State *L) {
  int64_t count = check_count(L, 1, luaL_checkstring(L, 2), luaL_checkinteger(L, 3));
  if (count == WEIR_UNBOUNDED) {
    lua_pushnumber(L, HUGE_VAL);
  } else {
    lua_pushinteger(L, count);
  }
  return 1;
}

static int core_error_text(lua_State *L) {
  lua_settop(L, 1);
  error_push_text(L, 1);
  masked_replace(L);
  return 1;
}

static int core_rate(lua_State *L) {
  lua_pushnumber(L, check_rate(L, 1, luaL_checkstring(L, 2)));
  return 1;
}

static int core_window(lua_State *L) {
  double period_seconds = 0;
  lua_pushnumber(L, check_window(L, 1, "quota", &period_seconds));
  lua_pushnumber(L, period_seconds);
  return 2;
}

static int core_new_list(lua_State *L) {
  lua_Integer size = luaL_checkinteger(L, 1);
  lua_createtable(L, size < INT32_MAX ? (int)size : 0, 0);
  return 1;
}

static int core_is_inside(lua_State *L) {
  lua_pushboolean(L, queue_is_own(L, queue_check(L)));
  return 1;
}

typedef struct limiter {
  weir_rate rate;
  weir_bucket bucket;
} limiter;

/* (cost) -> 0 if it has been spent, else the seconds until it can be */
static int try_spend(lua_State *L) {
  limiter *self = lua_touserdata(L, lua_upvalueindex(1));
  double cost = check_cost(L, 1, "cost");
  int64_t now_ns = weir_clock_now(&runtime_of(L)->loop.clock);
  int64_t due_ns = weir_bucket_due(&self->bucket, &self->rate, now_ns, cost);
  if (due_ns <= now_ns) weir_bucket_spend(&self->bucket, &self->rate, now_ns, cost);
  lua_pushnumber(L, (double)(due_ns - now_ns) / WEIR_SECOND);
  return 1;
}

static int core_bucket(lua_State *L) {
  double per_second = check_rate(L, 1, "rate");
  double burst = lua_isnoneornil(L, 2) ? 1 : check_burst(L, 2);
  limiter *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (limiter){.rate = weir_rate_make(&runtime_of(L)->loop.clock, per_second, burst)};
  lua_pushcclosure(L, try_spend, 1);
  return 1;
}

static const luaL_Reg FUNCTIONS[] = {
    {"group", group_new},
    {"feed", feed_run},
    {"gather", feed_gather},
    {"stream", stream_new},
    {"dismiss_unread", stream_dismiss_unread},
    {"failure_set", failure_set_new},
    {"node_chain", chain_new_for_node},
    {"new_list", core_new_list},
    {"adopter_state", group_push_adopter_state},
    {"suspend", suspend_as},
    {"retry_on_no_memory", retry_on_no_memory},
    {"until_stop", scope_until_stop},
    {"with_mark", scope_with_mark},
    {"movable_timeout", scope_movable_timeout},
    {"listen", listen_for_signal},
    {"report_failure", exit_report_failure},
    {"count_thread_failure", exit_count_thread_failure},
    {"report_loss", exit_report_loss},
    {"has_unseen", exit_has_unseen},
    {"bucket", core_bucket},
    {"descriptor_limits", descriptors_read_limits},
    {"random", core_random},
    {"print_failure", failure_print_now},
    {"raise_failed", summary_raise_listed},
    {"raise_drained", core_raise_drained},
    {"check_cancelled", core_check_cancelled},
    {"acts_for_main", core_acts_for_main},
    {"is_task", core_is_task},
    {"ending", core_ending},
    {"stop_error", core_stop_error},
    {"is_refusal", core_is_refusal},
    {"is_drain", core_is_drain},
    {"note_error", traceback_handler},
    {"rethrow", core_rethrow},
    {"unwatch", core_unwatch},
    {"backdate", core_backdate},
    {"has_exited", core_has_exited},
    {"count_as_retry", core_count_as_retry},
    {"join", task_join},
    {"count", core_count},
    {"rate", core_rate},
    {"window", core_window},
    {"error_text", core_error_text},
    {"is_inside", core_is_inside},
    {"record_in", journal_attach},
    {"record_id", hold_push_id},
    {"rely_on", hold_rely_on},
    {"note_print", hold_note_print},
    {"flush_all", file_flush_all},
    {"note_write", draft_note_path},
    {"draft", draft_new},
    {"expect_rows", draft_expect_rows},
    {"place_row", draft_place_row},
    {"finish_draft", file_finish_draft},
    {"is_resuming", is_resuming},
    {"nearest", check_nearest},
    {"steps_of", code_steps_of},
    {"spawn_service", push_service},
    {"wait_for_begun_tasks", drain_wait_from_lua},
    {"pass_on", write_pass_on},
    {"flush_stdout", write_flush_stdout},
    {NULL, NULL},
};

int core_open(lua_State *L) {
  luaL_newlib(L, FUNCTIONS);
  hub_register(L);
  workflow_register(L);
  lua_pushboolean(L, runtime_of(L)->loop.clock.is_virtual);
  lua_setfield(L, -2, "virtual_time");
  lua_pushboolean(L, runtime_of(L)->settings.sync == SYNC_FULL);
  lua_setfield(L, -2, "full_sync");
  lua_pushboolean(L, runtime_of(L)->settings.sync != SYNC_NORMAL);
  lua_setfield(L, -2, "syncs_files");
  shared_push(L, CHUNKS);
  lua_setfield(L, -2, "chunks");
  shared_push(L, ERROR_METATABLE);
  lua_setfield(L, -2, "error_metatable");
  return 1;
}
