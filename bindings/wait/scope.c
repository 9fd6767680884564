#include "scope.h"

#include "bindings/base/runner.h"
#include "interrupt.h"

static void on_timeout(weir_timer *timer) {
  frame *self = weir_container_of(timer, frame, timer);
  weir_scope_cancel(self->fiber, &self->scope, WEIR_REASON_TIMEOUT);
}

void frame_set_timer(frame *self, int64_t left_ns) {
  weir_clock *clock = &self->fiber->loop->clock;
  weir_timer_start(clock, &self->timer, weir_clock_after(clock, left_ns), on_timeout);
}

void frame_enter(lua_State *L, frame *self) {
  self->fiber = &runtime_of(L)->current->fiber;
  self->thread = L;
  weir_scope_enter(self->fiber, &self->scope);
  if (self->timeout_ns != WEIR_NEVER) frame_set_timer(self, self->timeout_ns);
}

void frame_close(lua_State *L, frame *self) {
  weir_timer_stop(&self->fiber->loop->clock, &self->timer);
  weir_scope_leave(self->fiber);
  if (self->fiber->scope->cancelled) interrupt_follow(L);
  self->fiber = NULL;
}

bool frame_leave(lua_State *L, frame *self, int status) {
  frame_close(L, self);
  if (status != LUA_OK && status != LUA_YIELD) return false;
  if (!self->scope.reason) return true;
  scope_push_error(L, self->scope.cancelled);
  return false;
}

void scope_push_error(lua_State *L, weir_scope *cancelled) {
  interrupt_note_raise(L, cancelled);
  frame_push_error(L, cancelled);
}

WEIR_OUT_OF_LINE int scope_raise(lua_State *L, weir_scope *cancelled) {
  scope_push_error(L, cancelled);
  return lua_error(L);
}
