#include "worker.h"

#include <assert.h>

#include "bindings/errors/errors.h"
#include "bindings/errors/failure.h"
#include "bindings/errors/traceback.h"
#include "bindings/observe/events.h"
#include "bindings/queue/group.h"
#include "bindings/queue/listeners.h"
#include "bindings/runtime/overdraft.h"
#include "bindings/wait/interrupt.h"
#include "chain.h"
#include "defer.h"
#include "engine/shutdown.h"
#include "outcome.h"
#include "task.h"

/* The steps from a task's start to its end. Those that can wait are where `work` is re-entered. */
typedef enum phase { RUN, JUDGE, OUTWAIT, CLEAN_UP, JOIN, SETTLE, NOTIFIED, FINISH } phase;

/* A worker's stack. Above the task lie its results, or its error and traceback. */
enum { HANDLER = 1, TASK, OUTCOME };

static int work(lua_State *L, int status, lua_KContext next);

void worker_get(lua_State *L, const worker *self, worker_value which) {
  anchor_push(&runtime_of(L)->anchors, L, self->anchor);
  lua_getiuservalue(L, -1, (int)which);
  lua_remove(L, -2);
}

void worker_set(lua_State *L, const worker *self, worker_value which) {
  anchor_push(&runtime_of(L)->anchors, L, self->anchor);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, (int)which);
  lua_pop(L, 1);
}

static int run(lua_State *L, worker *self, task *begun) {
  anchor_push(&runtime_of(L)->anchors, L, begun->anchor);
  self->warned = false;
  if (begun->core.reason) return LUA_OK; /* doomed */
  int arguments = 1;
  if (task_is_simple(begun)) {
    arguments = task_push_call(L, TASK, begun);
  } else {
    lua_pushcfunction(L, chain_run_task);
    lua_pushvalue(L, TASK);
  }
  return lua_pcallk(L, arguments, LUA_MULTRET, HANDLER, JUDGE, work);
}

static bool must_outwait(const runtime *rt, const worker *self) {
  return self->has_cleanups && self->fiber.task == rt->main_task &&
         self->fiber.task->reason == WEIR_DRAINED;
}

/* Cleanups that cannot even be called for lack of memory are dropped, and that is reported. */
static void drop_cleanups(lua_State *L, worker *self) {
  lua_pushnil(L);
  failure_record_beside(L, "a cleanup of");
  lua_pushnil(L);
  worker_set(L, self, WORKER_CLEANUPS);
  self->has_cleanups = false;
}

static void finish(lua_State *L, worker *self) {
  lua_settop(L, HANDLER);
  if (self->origin != NO_ERROR_KEPT) traceback_forget(L, self);
  if (!self->uses_reserve) return;
  weir_budget_close_reserve(&self->fiber.loop->budget);
  self->uses_reserve = false;
  overdraft_note_end(runtime_of(L), self->fiber.task);
}

/* Nothing here may raise: each step that can is a protected call, and has a way on without it. */
WEIR_HOT static int work(lua_State *L, int status, lua_KContext next) {
  runtime *rt = runtime_of(L);
  worker *self = rt->current;
  for (;;) {
    task *current = task_of(self->fiber.task);
    switch ((phase)next) {
      case RUN:
        status = run(L, self, current);
        /* fall through */
      case JUDGE:
        outcome_judge(L, self, OUTCOME, status);
        /* fall through */
      case OUTWAIT:
        status = LUA_OK;
        if (must_outwait(rt, self) && weir_loop_outwait_queues(&self->fiber, next == OUTWAIT)) {
          return lua_yieldk(L, 0, OUTWAIT, work);
        }
        /* fall through */
      case CLEAN_UP:
        if (status != LUA_OK && status != LUA_YIELD) drop_cleanups(L, self);
        if (self->has_cleanups) {
          lua_pushcfunction(L, defer_run_all);
          status = lua_pcallk(L, 0, 0, 0, CLEAN_UP, work);
          next = CLEAN_UP;
          continue;
        }
        /* fall through */
      case JOIN:
        if (!weir_list_empty(&self->fiber.groups) && groups_join(self)) {
          return lua_yieldk(L, 0, JOIN, work);
        }
        next = current->core.outcome ? FINISH : SETTLE;
        continue;
      case SETTLE:
        outcome_settle(L, self, OUTCOME);
        next = self->has_cleanups ? CLEAN_UP : FINISH; /* a finalizer may have added one */
        status = LUA_OK;
        if (!listeners_await_outcome(current)) continue;
        lua_pushcfunction(L, listeners_tell_outcome);
        lua_pushvalue(L, TASK);
        status = lua_pcallk(L, 1, 0, 0, NOTIFIED, work);
        /* fall through */
      case NOTIFIED:
        if (status != LUA_OK && status != LUA_YIELD) {
          lua_pushnil(L);
          failure_record_beside(L, "a listener of");
        }
        status = LUA_OK;
        next = CLEAN_UP;
        continue;
      case FINISH:
        finish(L, self);
        if (!weir_loop_continue(&self->fiber)) return lua_yieldk(L, 0, RUN, work);
        interrupt_note_turn(rt);
        next = RUN;
        continue;
    }
  }
}

static int worker_main(lua_State *L) {
  runtime_of(L)->current->entered = true;
  lua_pushcfunction(L, traceback_handler);
  return work(L, LUA_OK, RUN);
}

static int create(lua_State *L) {
  runtime *rt = runtime_of(L);
  worker *self = lua_newuserdatauv(L, sizeof *self, WORKER_VALUES);
  lua_State *thread = lua_newthread(L);
  lua_setiuservalue(L, -2, WORKER_THREAD);
  *self = (worker){.thread = thread, .innermost = thread};
  weir_fiber_init(&self->fiber, &rt->loop);
  coroutine_set_held(thread, true);
  lua_pushcfunction(thread, worker_main);
  anchors_reserve(&rt->anchors, L);
  self->anchor = anchor_hold(&rt->anchors, L, -1);
  return 1;
}

/* NULL if there is no memory for one. */
static worker *hire(runtime *rt) {
  if (rt->idle_count > 0) {
    worker *self = worker_of(weir_fiber_of(rt->idle_workers.prev));
    weir_list_remove(&self->fiber.entry.link);
    rt->idle_count--;
    return self;
  }
  lua_pushcfunction(rt->main, create);
  worker *self = lua_pcall(rt->main, 0, 1, 0) == LUA_OK ? lua_touserdata(rt->main, -1) : NULL;
  lua_pop(rt->main, 1);
  return self;
}

void workers_trim(runtime *rt, size_t most) {
  for (; rt->idle_count > most; rt->idle_count--) {
    worker *self = worker_of(weir_fiber_of(weir_list_shift(&rt->idle_workers)));
    anchor_drop(&rt->anchors, &self->anchor);
  }
}

void worker_start(weir_loop *loop, weir_task *admitted) {
  worker *self = hire(runtime_of_loop(loop));
  if (!self) {
    outcome_fail_unstarted(runtime_of_loop(loop), task_of(admitted));
    return;
  }
  weir_task_begin(admitted, &self->fiber);
  worker_resume(loop, &self->fiber);
}

void worker_resume(weir_loop *loop, weir_fiber *fiber) {
  runtime *rt = runtime_of_loop(loop);
  worker *self = worker_of(fiber);
  if (!weir_list_empty(&rt->watch.events)) events_deliver(rt);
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
    weir_list_append(&rt->idle_workers, &fiber->entry.link);
    rt->idle_count++;
  } else if (!worker_is_waiting(self)) {
    lua_pop(self->thread, yielded); /* a C module has called lua_yield by itself */
    weir_fiber_yield(fiber);
  }
}
