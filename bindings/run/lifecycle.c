#include "lifecycle.h"

#include <assert.h>

#include "attempt.h"
#include "bindings/base/traceback.h"
#include "bindings/memory/overdraft.h"
#include "bindings/queue/group.h"
#include "bindings/record/hold_tasks.h"
#include "bindings/report/events.h"
#include "bindings/task/names.h"
#include "bindings/wait/interrupt.h"
#include "cleanups.h"
#include "engine/shutdown.h"
#include "fail.h"
#include "listeners.h"
#include "outcome.h"
#include "steps.h"

/* The steps from a task's start to its end. After a wait, run_tasks is entered again at one of
 * them. */
typedef enum phase { RUN, ATTEMPTED, RETURNED, WAIT_FOR_QUEUES, CLEAN_UP, JOIN, NOTIFIED } phase;

/* A runner's stack. Above the task lie its results, or its error and traceback. The task's place
 * holds nil until its code has ended, and stays so if settle_plainly will do. */
enum { HANDLER = 1, TASK, OUTCOME };

static int run_tasks(lua_State *L, int status, lua_KContext next);

WEIR_OUT_OF_LINE static int retry_or_fail(lua_State *L, int status) {
  if (status == LUA_OK || status == LUA_YIELD) lua_settop(L, TASK);
  lua_pushcfunction(L, attempts_continue);
  lua_insert(L, OUTCOME);
  return lua_pcallk(L, lua_gettop(L) - OUTCOME, LUA_MULTRET, HANDLER, RETURNED, run_tasks);
}

static int end_first_attempt(lua_State *L, runner *self, int status) {
  return attempt_end_first(L, self, status) ? status : retry_or_fail(L, status);
}

/* Runs a task that is more than one plain call, or that fails unstarted. */
WEIR_HOT WEIR_OUT_OF_LINE static int run_elaborate(lua_State *L, runner *self, task *begun) {
  if (begun->core.reason) return LUA_OK;
  const anchors *all = &runtime_of(L)->anchors;
  if (task_is_simple(begun) && attempt_begin_first(L, self, begun)) {
    int arguments = task_push_call(L, all, begun);
    int status = lua_pcallk(L, arguments, LUA_MULTRET, HANDLER, ATTEMPTED, run_tasks);
    return end_first_attempt(L, self, status);
  }
  lua_pushcfunction(L, chain_run_task);
  anchor_push(all, L, begun->anchor);
  return lua_pcallk(L, 1, LUA_MULTRET, HANDLER, RETURNED, run_tasks);
}

static int run(lua_State *L, runtime *rt, runner *self, task *begun) {
  self->warned = false;
  if (WEIR_UNLIKELY(begun->core.reason || begun->is_elaborate)) {
    return run_elaborate(L, self, begun);
  }
  int arguments = task_push_call(L, &rt->anchors, begun);
  return lua_pcallk(L, arguments, LUA_MULTRET, HANDLER, RETURNED, run_tasks);
}

/* Settles a task that has returned at most one value and has left nothing to do, as most tasks do.
 * Else false. */
static bool settle_plainly(lua_State *L, runtime *rt, runner *self, task *ended) {
  if (WEIR_UNLIKELY(
          (ended->core.reason | self->has_cleanups | self->origin | (uintptr_t)self->record) ||
          !weir_list_empty(&self->fiber.groups) || listeners_await_success(ended))) {
    return false;
  }
  if (WEIR_UNLIKELY(task_floor_of(rt)->commands[0]) && names_is_command(L, ended)) return false;
  int count = lua_gettop(L) - TASK;
  if (count | ended->holds_objects) {
    if (ended->is_reusable && count > ended->wanted_results) {
      count = ended->wanted_results;
      lua_settop(L, TASK + count);
    }
    if (count > 1 || (ended->room > 1 && ended->holds_objects)) return false;
    if (count == 0 && ended->holds_objects) lua_pushnil(L);
    if (count == 1 || ended->holds_objects) task_set_first_value(L, &rt->anchors, ended);
  }
  ended->count = (uint8_t)count;
  weir_task_settle(&ended->core, WEIR_SUCCEEDED);
  return true;
}

static bool must_wait_for_queues(const runtime *rt, const runner *self) {
  return self->has_cleanups && self->fiber.task == rt->main_task &&
         self->fiber.task->reason == WEIR_REASON_DRAINED;
}

/* Cleanups that cannot even be called for lack of memory are dropped, and that is reported. */
WEIR_OUT_OF_LINE static void drop_cleanups(lua_State *L, runner *self) {
  lua_pushnil(L);
  failure_record_secondary(L, "a cleanup of");
  lua_pushnil(L);
  runner_set(L, self, RUNNER_CLEANUPS);
  self->has_cleanups = false;
}

static void finish(lua_State *L, runner *self) {
  lua_settop(L, HANDLER);
  lua_pushnil(L);
  if (self->origin != NO_ERROR_KEPT) traceback_forget(L, self);
  if (!self->uses_reserve) return;
  weir_budget_close_reserve(&self->fiber.loop->budget);
  self->uses_reserve = false;
  overdraft_note_end(runtime_of(L), self->fiber.task);
}

/* Goes on from the end of the task's code, step by step. Returns once the task may finish. A wait
 * comes back through run_tasks. */
WEIR_OUT_OF_LINE static void wind_up(lua_State *L, runner *self, int status, phase next) {
  const runtime *rt = runtime_of(L);
  task *current = task_of(self->fiber.task);
  for (;;) {
    switch (next) {
      case RETURNED:
        outcome_decide(L, self, OUTCOME, status);
        anchor_push(&rt->anchors, L, current->anchor);
        lua_replace(L, TASK);
        /* fall through */
      case WAIT_FOR_QUEUES:
        status = LUA_OK;
        if (must_wait_for_queues(rt, self) &&
            weir_loop_wait_for_queues(&self->fiber, next == WAIT_FOR_QUEUES)) {
          lua_yieldk(L, 0, WAIT_FOR_QUEUES, run_tasks);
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
          lua_yieldk(L, 0, JOIN, run_tasks);
        }
        if (current->core.outcome) {
          finish(L, self);
          return;
        }
        outcome_settle(L, self, OUTCOME);
        next = CLEAN_UP; /* a finalizer may have added one */
        status = LUA_OK;
        if (!listeners_await_outcome(current)) continue;
        lua_pushcfunction(L, listeners_notify_outcome);
        task_push_handle(L, &current->core);
        status = lua_pcallk(L, 1, 0, 0, NOTIFIED, run_tasks);
        /* fall through */
      default:
        if (status != LUA_OK && status != LUA_YIELD) {
          lua_pushnil(L);
          failure_record_secondary(L, "a listener of");
        }
        status = LUA_OK;
        next = CLEAN_UP;
    }
  }
}

/* Call when the task's code has ended with `status`. */
static void conclude(lua_State *L, runtime *rt, runner *self, task *ended, int status) {
  bool has_returned = status == LUA_OK || status == LUA_YIELD;
  if (!has_returned || !settle_plainly(L, rt, self, ended)) wind_up(L, self, status, RETURNED);
}

/* The body of every runner. It must not raise, so each step that can is a protected call. */
WEIR_HOT static int run_tasks(lua_State *L, int status, lua_KContext next) {
  runtime *rt = runtime_of(L);
  runner *self = rt->current;
  if (WEIR_UNLIKELY(next == ATTEMPTED)) status = end_first_attempt(L, self, status);
  task *current = task_of(self->fiber.task);
  if (WEIR_UNLIKELY(next > RETURNED)) {
    wind_up(L, self, status, (phase)next);
  } else if (next != RUN) {
    conclude(L, rt, self, current, status);
  }
  for (bool has_task = next == RUN;; has_task = false) {
    if (!has_task) {
      weir_task *following = weir_loop_continue(&self->fiber);
      if (!following) return lua_yieldk(L, 0, RUN, run_tasks);
      interrupt_note_turn(rt);
      current = task_of(following);
    }
    conclude(L, rt, self, current, run(L, rt, self, current));
  }
}

static int runner_main(lua_State *L) {
  runtime_of(L)->current->entered = true;
  lua_pushcfunction(L, traceback_handler);
  lua_pushnil(L);
  return run_tasks(L, LUA_OK, RUN);
}

static inline void resume(weir_loop *loop, weir_fiber *fiber) {
  runtime *rt = runtime_of_loop(loop);
  runner *self = runner_of(fiber);
  if (!weir_list_empty(&report_floor_of(rt)->watch.events)) events_deliver(rt);
  rt->current = self;
  rt->running = self->thread;
  interrupt_note_turn(rt);
  int yielded = 0;
  if (WEIR_UNLIKELY(self->uses_reserve)) weir_budget_open_reserve(&loop->budget);
  int status = lua_resume(self->thread, NULL, 0, &yielded);
  if (WEIR_UNLIKELY(self->uses_reserve)) weir_budget_close_reserve(&loop->budget);
  if (WEIR_UNLIKELY(self->unarmed)) interrupt_arm_timeout(rt, self);
  rt->running = NULL;
  rt->current = NULL;
  if (WEIR_UNLIKELY(status != LUA_YIELD)) {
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

void runner_start(weir_loop *loop, weir_task *admitted) {
  runner *self = runner_acquire(runtime_of_loop(loop), runner_main);
  if (!self) {
    outcome_fail_unstarted(runtime_of_loop(loop), task_of(admitted));
    return;
  }
  weir_task_begin(admitted, &self->fiber);
  resume(loop, &self->fiber);
}

/* A yield is a longjmp, after which the processor mispredicts each return. So this goes on to the
 * next fiber without one. */
WEIR_HOT void runner_resume(weir_loop *loop, weir_fiber *fiber) {
  for (; fiber; fiber = weir_loop_next_fiber(loop)) resume(loop, fiber);
}

/* A cancelled task's arguments go, and its error is only made if someone asks for it. */
WEIR_OUT_OF_LINE static void empty_cancelled(runtime *rt, task *self) {
  lua_State *ref_table = rt->anchors.ref_table;
  anchor_push(&rt->anchors, ref_table, self->anchor);
  task_store(ref_table, lua_gettop(ref_table), self, 0);
  lua_pop(ref_table, 1);
}

static void release(runtime *rt, task *self, weir_queue *left) {
  bool is_member = weir_task_group(&self->core);
  queue_release(queue_of(left));
  if (!is_member) anchor_drop(&rt->anchors, &self->anchor); /* else the group does */
}

WEIR_OUT_OF_LINE static void release_in_full(runtime *rt, task *self, weir_queue *left) {
  if (self->core.outcome == WEIR_CANCELLED) empty_cancelled(rt, self);
  if (&self->core == rt->main_task) rt->main_task = NULL;
  task_extras *extras = task_extras_of(self);
  if (extras && extras->claims) anchor_drop(&rt->anchors, &extras->claims);
  if (extras && extras->is_adopted) hold_release(rt, self, queue_of(left) ? queue_of(left)->id : 0);
  release(rt, self, left);
}

WEIR_HOT void task_on_finished(weir_task *core, weir_queue *left) {
  runtime *rt = runtime_of_loop(left->loop);
  task *self = task_of(core);
  const task_extras *extras = task_extras_of(self);
  const queue *owner = queue_of(left);
  if (WEIR_UNLIKELY(core->outcome == WEIR_CANCELLED || !owner || owner->references == 1 ||
                    (extras && (extras->claims || extras->is_adopted)))) {
    release_in_full(rt, self, left);
  } else {
    release(rt, self, left);
  }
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
