#include "scope.h"

#include "bindings/base/runner.h"
#include "interrupt.h"

/* A shorter timeout would be noticeably late. */
#define MIN_LAZY_TIMEOUT_NS (2 * WEIR_SECOND)

static void open_scope(lua_State *L, frame *self) {
  self->fiber = &runtime_of(L)->current->fiber;
  self->thread = L;
  weir_scope_enter(self->fiber, &self->scope);
}

void frame_enter(lua_State *L, frame *self) {
  open_scope(L, self);
  if (self->timeout_ns != WEIR_NEVER) frame_set_timer(self, self->timeout_ns);
}

void frame_enter_lazily(lua_State *L, frame *self) {
  const runtime *rt = runtime_of(L);
  if (self->timeout_ns < MIN_LAZY_TIMEOUT_NS || rt->loop.clock.is_virtual) {
    frame_enter(L, self);
    return;
  }
  open_scope(L, self);
  if (self->timeout_ns != WEIR_NEVER) rt->current->unarmed = self;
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

WEIR_RARE int scope_raise(lua_State *L, weir_scope *cancelled) {
  scope_push_error(L, cancelled);
  return lua_error(L);
}
