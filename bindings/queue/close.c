#include "close.h"

#include "bindings/base/errors.h"
#include "bindings/record/hold_tasks.h"
#include "bindings/task/summary.h"
#include "bindings/wait/wait.h"
#include "drain.h"
#include "engine/lend.h"
#include "queue.h"

static void cancel(lua_State *L, queue *self) {
  hold_acknowledge_unfinished(runtime_of(L), &self->core);
  weir_queue_cancel(&self->core);
}

int queue_cancel(lua_State *L) {
  cancel(L, queue_check(L));
  return 0;
}

/* Waits, shielded, for a cancelled queue; then raises the value on top, if asked to. */
static int join(lua_State *L, int status, lua_KContext then_raise) {
  queue *self = lua_touserdata(L, 1);
  /* A task of the queue may be waiting, shielded too, for this one. */
  if (status == LUA_YIELD && runtime_of(L)->current->fiber.wait.deadlocked) wait_end(L);
  if (self->core.unfinished == 0 || !wait_is_possible(L) || queue_is_own(L, self)) {
    return then_raise ? lua_error(L) : 0;
  }
  weir_fiber *fiber = &runtime_of(L)->current->fiber;
  weir_queue_await_empty(&self->core, fiber);
  fiber->wait.shielded = true;
  return lua_yieldk(L, 0, then_raise, join);
}

typedef enum wait_mode {
  PLAIN,
  CLOSING,         /* as a <close> variable, whose tasks must not outlive it */
  CLOSING_IN_DRAIN /* as CLOSING, while the drain's error is being raised */
} wait_mode;

static void raise_outcome(lua_State *L, queue *self) {
  runtime *rt = runtime_of(L);
  if (self->core.left_undone && weir_task_owner(rt->current->fiber.task) == rt->main_task) {
    self->core.left_undone = false;
    drain_raise(L);
  }
  if (self->failures.unseen > 0) hold_acknowledge_failures(rt, self->id);
  failures_raise_unseen(L, &self->failures);
}

static int wait_until_empty(lua_State *L, int status, lua_KContext mode) {
  (void)status;
  queue *self = lua_touserdata(L, 1);
  runner *waiter = runner_check(L);
  if (mode != PLAIN && wait_was_interrupted(waiter)) {
    cancel(L, self);
    wait_push_interruption(L);
    return join(L, LUA_OK, true);
  }
  wait_end(L);
  if (weir_queue_is_done(&self->core)) {
    if (mode != CLOSING_IN_DRAIN) raise_outcome(L, self);
    return 0;
  }
  if (queue_is_own(L, self)) {
    weir_push_error(L, "deadlock", "deadlock: a task of queue '%s' waits for all of that queue",
                    self->name);
    return lua_error(L);
  }
  weir_queue_await_empty(&self->core, &wait_check(L)->fiber);
  return lua_yieldk(L, 0, mode, wait_until_empty);
}

int queue_wait(lua_State *L) {
  queue_check(L);
  return wait_until_empty(L, LUA_OK, PLAIN);
}

int queue_close(lua_State *L) {
  weir_queue_close(&queue_check(L)->core);
  return wait_until_empty(L, LUA_OK, PLAIN);
}

static int close_in_block(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  weir_queue_close(&queue_check(L)->core);
  return wait_until_empty(L, status, lua_isnoneornil(L, 2) ? CLOSING : CLOSING_IN_DRAIN);
}

int queue_leave_block(lua_State *L) {
  queue *self = queue_check(L);
  if (lua_isnoneornil(L, 2) || error_is_drain(L, 2))
    return drain_wait_for_tasks(L, 2, close_in_block);
  cancel(L, self);
  return join(L, LUA_OK, false);
}
