#include "scope.h"

#include "bindings/errors/check.h"
#include "bindings/errors/errors.h"
#include "bindings/errors/traceback.h"
#include "interrupt.h"
#include "wait.h"

static void on_timeout(weir_timer *timer) {
  frame *self = weir_owner(timer, frame, timer);
  weir_scope_cancel(self->fiber, &self->scope, WEIR_TIMEOUT);
}

void frame_enter(lua_State *L, frame *self) {
  runtime *rt = runtime_of(L);
  weir_clock *clock = &rt->loop.clock;
  self->fiber = &rt->current->fiber;
  self->thread = L;
  weir_scope_enter(self->fiber, &self->scope);
  if (self->timeout_ns == WEIR_NEVER) return;
  weir_timer_start(clock, &self->timer, weir_clock_after(clock, self->timeout_ns), on_timeout);
}

bool frame_leave(lua_State *L, frame *self, int status) {
  weir_timer_stop(&self->fiber->loop->clock, &self->timer);
  weir_scope_leave(self->fiber);
  if (self->fiber->scope->cancelled) interrupt_follow(L);
  self->fiber = NULL;
  if (status != LUA_OK && status != LUA_YIELD) return false;
  if (!self->scope.reason) return true;
  scope_push_error(L, self->scope.cancelled);
  return false;
}

void scope_push_error(lua_State *L, weir_scope *cancelled) {
  interrupt_note_raise(L, cancelled);
  if (cancelled->reason != WEIR_TIMEOUT) {
    error_push_reason(L, cancelled->reason);
    return;
  }
  const frame *expired = frame_of(cancelled);
  label text = {0};
  label_add(&text, "timeout after %gs", (double)expired->timeout_ns / WEIR_SECOND);
  weir_push_error(L, "timeout", expired->name ? "%s in step '%s'" : "%s", text.text, expired->name);
}

WEIR_OUT_OF_LINE int scope_raise(lua_State *L, weir_scope *cancelled) {
  scope_push_error(L, cancelled);
  return lua_error(L);
}

/* The stack of a scoped call. The function and its arguments, later its results, follow. */
enum { FRAME = 1, HANDLER, CALL };

static int call_ended(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  if (frame_leave(L, lua_touserdata(L, FRAME), status)) return lua_gettop(L) - HANDLER;
  stack_reserve(L, 4);
  traceback_push(L, -1);
  return traceback_rethrow(L);
}

static void push_frame(lua_State *L, frame settings) {
  check_callable(L, 1, "function");
  worker *self = worker_check(L);
  if (!settings.scope.shield) wait_check_cancelled(L, self);
  *(frame *)lua_newuserdatauv(L, sizeof settings, 0) = settings;
}

/* (fn, ..., frame) */
static int call_in_frame(lua_State *L) {
  frame *entered = lua_touserdata(L, -1);
  lua_pushcfunction(L, traceback_handler);
  lua_rotate(L, FRAME, 2);
  frame_enter(L, entered);
  return call_ended(L, lua_pcallk(L, lua_gettop(L) - CALL, LUA_MULTRET, HANDLER, 0, call_ended), 0);
}

/* (fn, ...) */
static int call_in(lua_State *L, frame settings) {
  push_frame(L, settings);
  return call_in_frame(L);
}

int scope_timeout(lua_State *L) {
  int64_t timeout_ns = check_time(L, 1, "timeout");
  lua_remove(L, 1);
  return call_in(L, (frame){.timeout_ns = timeout_ns});
}

/* (seconds from now) */
static int move_timeout(lua_State *L) {
  frame *self = lua_touserdata(L, lua_upvalueindex(1));
  int64_t left_ns = check_time(L, 1, "timeout");
  if (!self->fiber) return 0; /* it has been left */
  weir_clock *clock = &self->fiber->loop->clock;
  weir_timer_start(clock, &self->timer, weir_clock_after(clock, left_ns), on_timeout);
  return 0;
}

int scope_movable_timeout(lua_State *L) {
  int64_t timeout_ns = check_time(L, 1, "timeout");
  lua_remove(L, 1);
  push_frame(L, (frame){.timeout_ns = timeout_ns});
  lua_pushvalue(L, -1);
  lua_pushcclosure(L, move_timeout, 1);
  lua_insert(L, -2);
  return call_in_frame(L);
}

int scope_shield(lua_State *L) {
  return call_in(L, (frame){.scope.shield = true, .timeout_ns = WEIR_NEVER});
}

int scope_until_stop(lua_State *L) {
  return call_in(L, (frame){.scope.ends_on_drain = true, .timeout_ns = WEIR_NEVER});
}
