#include "lifecycle.h"

#include <assert.h>

#include "bindings/base/traceback.h"
#include "bindings/memory/overdraft.h"
#include "bindings/queue/group.h"
#include "bindings/record/hold_tasks.h"
#include "bindings/report/events.h"
#include "bindings/wait/interrupt.h"
#include "cleanups.h"
#include "engine/shutdown.h"
#include "fail.h"
#include "listeners.h"
#include "outcome.h"
#include "steps.h"

/* The steps from a task's start to its end. After a wait, run_tasks is entered again at one of
 * them. */
typedef enum phase { RUN, DECIDE, WAIT_FOR_QUEUES, CLEAN_UP, JOIN, SETTLE, NOTIFIED, FINISH } phase;

/* A runner's stack. Above the task lie its results, or its error and traceback. */
enum { HANDLER = 1, TASK, OUTCOME };

static int run_tasks(lua_State *L, int status, lua_KContext next);

static int run(lua_State *L, runner *self, task *begun) {
  anchor_push(&runtime_of(L)->anchors, L, begun->anchor);
  self->warned = false;
  if (begun->core.reason) return LUA_OK; /* it fails unstarted */
  int arguments = 1;
  if (task_is_simple(begun)) {
    arguments = task_push_call(L, TASK, begun);
  } else {
    lua_pushcfunction(L, chain_run_task);
    lua_pushvalue(L, TASK);
  }
  return lua_pcallk(L, arguments, LUA_MULTRET, HANDLER, DECIDE, run_tasks);
}

static bool must_wait_for_queues(const runtime *rt, const runner *self) {
  return self->has_cleanups && self->fiber.task == rt->main_task &&
         self->fiber.task->reason == WEIR_REASON_DRAINED;
}

/* Cleanups that cannot even be called for lack of memory are dropped, and that is reported. */
static void drop_cleanups(lua_State *L, runner *self) {
  lua_pushnil(L);
  failure_record_secondary(L, "a cleanup of");
  lua_pushnil(L);
  runner_set(L, self, RUNNER_CLEANUPS);
  self->has_cleanups = false;
}

static void finish(lua_State *L, runner *self) {
  lua_settop(L, HANDLER);
  if (self->origin != NO_ERROR_KEPT) traceback_forget(L, self);
  if (!self->uses_reserve) return;
  weir_budget_close_reserve(&self->fiber.loop->budget);
  self->uses_reserve = false;
  overdraft_note_end(runtime_of(L), self->fiber.task);
}

/* The body of every runner. It must not raise, so each step that can is a protected call. */
WEIR_HOT static int run_tasks(lua_State *L, int status, lua_KContext next) {
  runtime *rt = runtime_of(L);
  runner *self = rt->current;
  for (;;) {
    task *current = task_of(self->fiber.task);
    switch ((phase)next) {
      case RUN:
        status = run(L, self, current);
        /* fall through */
      case DECIDE:
        outcome_decide(L, self, OUTCOME, status);
        /* fall through */
      case WAIT_FOR_QUEUES:
        status = LUA_OK;
        if (must_wait_for_queues(rt, self) &&
            weir_loop_wait_for_queues(&self->fiber, next == WAIT_FOR_QUEUES)) {
          return lua_yieldk(L, 0, WAIT_FOR_QUEUES, run_tasks);
        }
        /* fall through */
      case CLEAN_UP:
        if (status != LUA_OK && status != LUA_YIELD) drop_cleanups(L, self);
        if (self->has_cleanups) {
          lua_pushcfunction(L, cleanups_run);
          status = lua_pcallk(L, 0, 0, 0, CLEAN_UP, run_tasks);
          next = CLEAN_UP;
          continue;
        }
        /* fall through */
      case JOIN:
        if (!weir_list_empty(&self->fiber.groups) && groups_join(self)) {
          return lua_yieldk(L, 0, JOIN, run_tasks);
        }
        next = current->core.outcome ? FINISH : SETTLE;
        continue;
      case SETTLE:
        outcome_settle(L, self, OUTCOME);
        next = self->has_cleanups ? CLEAN_UP : FINISH; /* a finalizer may have added one */
        status = LUA_OK;
        if (!listeners_await_outcome(current)) continue;
        lua_pushcfunction(L, listeners_notify_outcome);
        lua_pushvalue(L, TASK);
        status = lua_pcallk(L, 1, 0, 0, NOTIFIED, run_tasks);
        /* fall through */
      case NOTIFIED:
        if (status != LUA_OK && status != LUA_YIELD) {
          lua_pushnil(L);
          failure_record_secondary(L, "a listener of");
        }
        status = LUA_OK;
        next = CLEAN_UP;
        continue;
      case FINISH:
        finish(L, self);
        if (!weir_loop_continue(&self->fiber)) return lua_yieldk(L, 0, RUN, run_tasks);
        interrupt_note_turn(rt);
        next = RUN;
        continue;
    }
  }
}

static int runner_main(lua_State *L) {
  runtime_of(L)->current->entered = true;
  lua_pushcfunction(L, traceback_handler);
  return run_tasks(L, LUA_OK, RUN);
}

void runner_start(weir_loop *loop, weir_task *admitted) {
  runner *self = runner_acquire(runtime_of_loop(loop), runner_main);
  if (!self) {
    outcome_fail_unstarted(runtime_of_loop(loop), task_of(admitted));
    return;
  }
  weir_task_begin(admitted, &self->fiber);
  runner_resume(loop, &self->fiber);
}

void runner_resume(weir_loop *loop, weir_fiber *fiber) {
  runtime *rt = runtime_of_loop(loop);
  runner *self = runner_of(fiber);
  if (!weir_list_empty(&report_floor_of(rt)->watch.events)) events_deliver(rt);
  rt->current = self;
  rt->running = self->thread;
  interrupt_note_turn(rt);
  int yielded = 0;
  if (self->uses_reserve) weir_budget_open_reserve(&loop->budget);
  int status = lua_resume(self->thread, NULL, 0, &yielded);
  if (self->uses_reserve) weir_budget_close_reserve(&loop->budget);
  rt->running = NULL;
  rt->current = NULL;
  if (status != LUA_YIELD) {
    assert(!self->entered); /* there was no memory for its first call frame */
    outcome_fail_unstarted(rt, task_of(fiber->task));
    anchor_drop(&rt->anchors, &self->anchor);
  } else if (!fiber->task) {
    runner_release(rt, self);
  } else if (!runner_is_waiting(self)) {
    lua_pop(self->thread, yielded); /* a C module has called lua_yield by itself */
    weir_fiber_yield(fiber);
  }
}

/* A cancelled task's arguments go, and its error is only made if someone asks for it. */
WEIR_OUT_OF_LINE static void empty_cancelled(runtime *rt, task *self) {
  lua_State *ref_table = rt->anchors.ref_table;
  anchor_push(&rt->anchors, ref_table, self->anchor);
  task_store(ref_table, lua_gettop(ref_table), self, 0);
  lua_pop(ref_table, 1);
}

WEIR_HOT void task_on_finished(weir_task *core, weir_queue *left) {
  runtime *rt = runtime_of_loop(left->loop);
  task *self = task_of(core);
  if (core->outcome == WEIR_CANCELLED) empty_cancelled(rt, self);
  if (core == rt->main_task) rt->main_task = NULL;
  task_extras *extras = task_extras_of(self);
  if (extras && extras->claims) anchor_drop(&rt->anchors, &extras->claims);
  if (extras && extras->is_adopted) hold_release(rt, self, queue_of(left) ? queue_of(left)->id : 0);
  if (!weir_task_group(core)) anchor_drop(&rt->anchors, &self->anchor); /* else the group does */
  queue_release(queue_of(left));
}

void task_on_skipped(weir_task *core, const weir_need *failed) {
  const anchors *all = &runtime_of_loop(core->queue->loop)->anchors;
  anchor cause = task_of(failed->needed)->anchor;
  if (!cause) return; /* it had finished before the push, which has seen to this */
  anchor_push(all, all->ref_table, task_of(core)->anchor);
  anchor_push(all, all->ref_table, cause);
  task_set(all->ref_table, -2, TASK_CAUSE);
  lua_pop(all->ref_table, 1);
}
