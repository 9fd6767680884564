#include "attempt.h"

#include "bindings/base/bundled.h"
#include "bindings/base/check.h"
#include "bindings/base/traceback.h"
#include "bindings/queue/defaults.h"
#include "bindings/queue/stored_quota.h"
#include "bindings/record/floor.h"
#include "bindings/record/identity.h"
#include "bindings/report/watch.h"
#include "bindings/wait/defer.h"
#include "bindings/wait/wait.h"
#include "cleanups.h"
#include "engine/lend.h"
#include "listeners.h"
#include "outcome.h"

typedef struct attempts {
  attempt_frame around;
  lua_Integer made;
  lua_Integer cleanup_mark;
  int64_t pause_ns;
  int arguments;
  bool whole;
  bool is_asked_to_pause; /* by the error's `retry_after` */
} attempts;

typedef enum phase {
  SPENT,
  BEGIN,
  ENDED,
  FAILED,
  CLEANED,
  DECIDED,
  ANNOUNCED,
  PAUSED,
  ADMITTED
} phase;

/* The stack. After the arguments come the results, or the error and its traceback. */
enum { STATE = 1, HANDLER, BODY, RETRY, NAME, ARGUMENTS };

static int proceed(lua_State *L, int status, lua_KContext next);

static int begin(lua_State *L, attempts *state, runner *self) {
  lua_settop(L, NAME + state->arguments);
  if (state->arguments > 2) stack_reserve(L, state->arguments + LUA_MINSTACK);
  if (state->made++ > 0) traceback_forget(L, self);
  state->cleanup_mark = defer_mark(L, self);
  state->around.frame.scope = (weir_scope){0};
  state->around.claims_before_this = record_floor_of(runtime_of(L))->claim_count;
  lua_pushvalue(L, BODY);
  for (int i = 0; i < state->arguments; i++) lua_pushvalue(L, ARGUMENTS + i);
  frame_enter(L, &state->around.frame);
  return lua_pcallk(L, state->arguments, LUA_MULTRET, HANDLER, ENDED, proceed);
}

/* Leaves the error on top at `error`, with its traceback after it. */
static void keep_error(lua_State *L, const attempts *state, int error) {
  lua_copy(L, -1, error);
  lua_settop(L, error);
  traceback_push(L, error);
  outcome_apply_hints(L, error);
  if (!state->around.frame.name || lua_isnil(L, -1)) return;
  lua_pushfstring(L, "\n\tin step '%s'", state->around.frame.name);
  lua_concat(L, 2);
}

static int give_up(lua_State *L, runner *self, int error) {
  lua_settop(L, error + 1);
  self->error_is_old = true;
  return traceback_rethrow(L);
}

/* The wait before a retry was cut short. That error says what the last attempt met. */
static void end_wait(lua_State *L, const runner *self, int error) {
  if (!wait_was_interrupted(self)) return;
  wait_push_interruption(L);
  lua_pushvalue(L, error);
  lua_setfield(L, -2, "cause");
  lua_error(L);
}

static int pause_before_retry(lua_State *L, const attempts *state) {
  weir_fiber *fiber = &wait_check(L)->fiber;
  if (state->whole) {
    weir_task_readmit(fiber->task, state->pause_ns);
  } else {
    weir_fiber_park(fiber, WEIR_WAIT_TIMER, "the retry of a step", NULL);
    weir_fiber_wake_after(fiber, state->pause_ns);
  }
  fiber->wait.ends_on_resume = state->is_asked_to_pause;
  fiber->task->queue->has_holds |= state->is_asked_to_pause;
  return lua_yieldk(L, 0, state->whole ? ADMITTED : PAUSED, proceed);
}

static int proceed(lua_State *L, int status, lua_KContext next) {
  attempts *state = lua_touserdata(L, STATE);
  runner *self = runtime_of(L)->current;
  int error = ARGUMENTS + state->arguments;
  switch ((phase)next) {
    case PAUSED:
      end_wait(L, self, error);
      weir_task_respend(self->fiber.task);
      return lua_yieldk(L, 0, ADMITTED, proceed);
    case ADMITTED:
      end_wait(L, self, error);
      /* fall through */
    case SPENT:
      if (next == ADMITTED || state->whole) quota_store_cost(L, BEGIN, proceed);
      /* fall through */
    case BEGIN:
      wait_check_cancelled(L, self);
      status = begin(L, state, self);
      /* fall through */
    case ENDED:
      if (frame_leave(L, &state->around.frame, status)) return lua_gettop(L) - error + 1;
      /* fall through */
    case FAILED:
      keep_error(L, state, error);
      if (lua_isnil(L, RETRY) || self->fiber.scope->cancelled) return give_up(L, self, error);
      if (self->has_cleanups) {
        lua_pushcfunction(L, cleanups_run);
        lua_pushinteger(L, state->cleanup_mark);
        lua_callk(L, 1, 0, CLEANED, proceed);
      }
      /* fall through */
    case CLEANED:
      if (self->fiber.scope->cancelled) return give_up(L, self, error);
      bundled_push_field(L, "weir.flow.retry", "pause");
      lua_pushvalue(L, RETRY);
      lua_pushvalue(L, error);
      lua_pushinteger(L, state->made);
      lua_pushboolean(L, queue_of(weir_task_owner(self->fiber.task)->queue) != NULL);
      lua_pushinteger(L, state->around.claims_before_first);
      lua_callk(L, 5, 2, DECIDED, proceed);
      /* fall through */
    case DECIDED:
      state->is_asked_to_pause = lua_toboolean(L, -1);
      lua_pop(L, 1);
      if (lua_isnil(L, -1)) return give_up(L, self, error);
      state->pause_ns = check_time(L, -1, "retry_after");
      self->fiber.task->queue->retried++;
      if (self->fiber.loop->watched) watch_retry(L, error, state->pause_ns, state->whole);
      lua_pushcfunction(L, listeners_notify_retry);
      lua_pushvalue(L, error);
      lua_pushvalue(L, -3);
      lua_callk(L, 2, 0, ANNOUNCED, proceed);
      /* fall through */
    case ANNOUNCED: break;
  }
  return pause_before_retry(L, state);
}

int attempts_run(lua_State *L, int64_t timeout_ns, bool whole) {
  runner *self = runner_check(L);
  attempts *state = lua_newuserdatauv(L, sizeof *state, 0);
  lua_replace(L, STATE);
  if (whole) { /* the runner's next tasks use it again */
    lua_pushvalue(L, STATE);
    runner_set(L, self, RUNNER_ATTEMPTS);
    self->attempts = state;
  }
  *state = (attempts){
      .around.frame = {.kind = FRAME_OF_ATTEMPTS,
                       .name = lua_tostring(L, NAME),
                       .timeout_ns = timeout_ns},
      .around.retries = !lua_isnil(L, RETRY),
      .around.claims_before_first = record_floor_of(runtime_of(L))->claim_count,
      .arguments = lua_gettop(L) - NAME,
      .whole = whole,
  };
  return proceed(L, LUA_OK, SPENT);
}

bool attempt_begin_first(lua_State *L, runner *self, const task *begun) {
  attempts *state = self->attempts;
  if (!state) return false;
  attempt_frame *around = &state->around;
  around->frame.scope = (weir_scope){0};
  around->frame.timeout_ns = task_timeout(begun);
  around->retries = task_retries(begun);
  around->claims_before_first = record_floor_of(runtime_of(L))->claim_count;
  around->claims_before_this = around->claims_before_first;
  frame_enter_lazily(L, &around->frame);
  return true;
}

bool attempt_end_first(lua_State *L, runner *self, int status) {
  frame *around = &((attempts *)self->attempts)->around.frame;
  self->unarmed = NULL;
  frame_close(L, around);
  return (status == LUA_OK || status == LUA_YIELD) && !around->scope.reason;
}

int attempts_continue(lua_State *L) {
  runner *self = runtime_of(L)->current;
  attempts *state = self->attempts;
  if (lua_gettop(L) == 0) scope_push_error(L, state->around.frame.scope.cancelled);
  anchor_push(&runtime_of(L)->anchors, L, task_of(self->fiber.task)->anchor);
  runner_get(L, self, RUNNER_ATTEMPTS);
  lua_pushcfunction(L, traceback_handler);
  lua_getiuservalue(L, 2, TASK_BODY);
  task_push_retry(L, 2);
  lua_pushnil(L);
  stack_reserve(L, TASK_MAX_ROOM + LUA_MINSTACK);
  state->arguments = task_push_values(L, 2);
  lua_rotate(L, 1, -2);
  lua_pop(L, 1);
  state->made = 1;
  state->cleanup_mark = 0;
  return proceed(L, LUA_OK, FAILED);
}
