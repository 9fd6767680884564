#include "frame.h"

#include "bindings/base/errors.h"
#include "bindings/base/runtime.h"
#include "bindings/text/label.h"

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
