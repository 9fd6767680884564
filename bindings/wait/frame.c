#include "frame.h"

#include "bindings/base/errors.h"
#include "bindings/base/runtime.h"
#include "bindings/text/label.h"

static void on_timeout(weir_timer *timer) {
  frame *self = weir_container_of(timer, frame, timer);
  weir_scope_cancel(self->fiber, &self->scope, WEIR_REASON_TIMEOUT);
}

WEIR_OUT_OF_LINE void frame_set_timer(frame *self, int64_t left_ns) {
  weir_clock *clock = &self->fiber->loop->clock;
  weir_timer_start(clock, &self->timer, weir_clock_after(clock, left_ns), on_timeout);
}

void frame_push_error(lua_State *L, weir_scope *cancelled) {
  if (cancelled->reason != WEIR_REASON_TIMEOUT) {
    error_push_reason(L, cancelled->reason);
    return;
  }
  const frame *expired = frame_of(cancelled);
  label text = {0};
  label_add(&text, "timeout after %gs", (double)expired->timeout_ns / WEIR_SECOND);
  weir_push_error(L, "timeout", expired->name ? "%s in step '%s'" : "%s", text.text, expired->name);
}
