#include "fail.h"

#include <string.h>

#include "bindings/base/errors.h"
#include "bindings/base/runner.h"
#include "bindings/queue/queue.h"
#include "bindings/record/hold.h"
#include "bindings/report/failures.h"
#include "bindings/report/watch.h"
#include "bindings/task/names.h"
#include "bindings/task/task.h"
#include "bindings/task/unseen.h"
#include "engine/shutdown.h"

/* Counts a failure, and applies the queue's `on_error`. The error is at `error`. */
static void count_failure(lua_State *L, queue *owner, int error) {
  task_floor_of(runtime_of(L))->unseen++;
  if (!owner) return;
  owner->failures.unseen++;
  if (owner->core.stop_on_failure) queue_note_cause(L, owner, error);
}

/* Adds the failure on top to the unseen failures of the run and of its queue. */
static void register_failure(lua_State *L, failure *self, queue *owner) {
  runtime *rt = runtime_of(L);
  failure_print_later(L, self);
  count_failure(L, owner, 1);
  if (!owner) return;
  self->failures = &owner->failures;
  self->epoch = self->failures->epoch;
  weir_list_append(&self->failures->kept, &self->kept);
  anchor_push(&rt->anchors, L, owner->anchor);
  lua_setiuservalue(L, -2, FAILURE_QUEUE);
}

/* A skipped task points at the one that it needed; its failure, on top, at that one's. */
static void link_cause(lua_State *L, failure *self, int handle, const queue *owner) {
  if (task_get(L, handle, TASK_CAUSE) == LUA_TUSERDATA) {
    lua_getiuservalue(L, -1, TASK_FIRST_VALUE);
    const failure *cause = lua_touserdata(L, -1);
    self->caused_elsewhere = owner && cause->failures != &owner->failures;
    lua_setiuservalue(L, -3, FAILURE_CAUSE);
  }
  lua_pop(L, 1);
}

/* (error, traceback, task, what or NULL) */
static int make_record(lua_State *L) {
  const weir_task *failed = lua_touserdata(L, 3);
  const char *what = lua_touserdata(L, 4);
  queue *owner = queue_of(failed->queue);
  label title = {0};
  if (what) label_add(&title, "%s ", what);
  names_add_task(&title, L, 3);
  names_add_argument(&title, L, 3);
  failure *self = failure_create(L, &title, failed->attempts);
  if (!what) {
    task_get(L, 3, TASK_NAME);
    lua_setiuservalue(L, -2, FAILURE_NAME);
    if (failed->reason != WEIR_REASON_INVALID) link_cause(L, self, 3, owner);
    if (failed == runtime_of(L)->main_task) return 1;
  }
  register_failure(L, self, owner);
  return 1;
}

/* Replaces the error and traceback on top with a failure. With no memory for one, it is printed
 * at once and counted, and the shared memory failure stands in for it. */
static void record_or_print(lua_State *L, int handle, const char *what) {
  runtime *rt = runtime_of(L);
  const weir_task *failed = lua_touserdata(L, handle);
  int error = lua_gettop(L) - 1;
  lua_pushvalue(L, error);
  lua_pushvalue(L, error + 1);
  lua_pushvalue(L, handle);
  lua_pushlightuserdata(L, (void *)what);
  bool recorded = runtime_try(L, make_record, 4, 1);
  if (!recorded) shared_push(L, MEMORY_FAILURE);
  lua_insert(L, error);
  if (failed == rt->main_task && !what) {
    task_floor_of(rt)->main_failed = true;
    report_main_failure(L);
  } else if (!recorded) {
    label title = {0};
    names_add_task(&title, L, handle);
    count_failure(L, queue_of(failed->queue), error + 1);
    report_failure(L, title.text, failed->attempts);
  }
  lua_settop(L, error);
  failures_print_excess(rt);
}

WEIR_OUT_OF_LINE void failure_record(lua_State *L, int handle) {
  record_or_print(L, handle, NULL);
  task_store(L, handle, lua_touserdata(L, handle), 1);
}

WEIR_OUT_OF_LINE void failure_record_secondary(lua_State *L, const char *what) {
  runtime *rt = runtime_of(L);
  weir_task *running = rt->current->fiber.task;
  int error = lua_gettop(L) - 1;
  hold_invalidate(rt);
  if (lua_type(L, error) == LUA_TSTRING && !strcmp(lua_tostring(L, error), "not enough memory")) {
    failure_push_memory_error(L);
    lua_replace(L, error);
  }
  /* A cancellation during a halt is no failure: it is os.exit in a cleanup, or the halt reaching
   * a listener. */
  if (!weir_loop_halted(&rt->loop) || !error_is(L, error, "cancelled")) {
    if (rt->loop.watched) watch_secondary_failure(L, error);
    anchor_push(&rt->anchors, L, task_of(running)->anchor);
    lua_insert(L, error);
    record_or_print(L, error, what);
    if (running->queue->stop_on_failure) weir_queue_cancel(running->queue);
  }
  lua_settop(L, error - 1);
}
