/* A frame is a scope around one protected call, with the timeout and the name that go with it. */
#ifndef BINDINGS_WAIT_FRAME_H
#define BINDINGS_WAIT_FRAME_H

#include <lua.h>

#include "engine/fiber.h"

/* What a frame is the first member of. record/identity.h has the two that are not plain. */
typedef enum frame_kind { FRAME_PLAIN, FRAME_OF_ATTEMPTS, FRAME_OF_RECORDED_STEP } frame_kind;

/* It lies in a userdata on the calling function's stack. */
typedef struct frame {
  weir_scope scope;
  weir_timer timer;
  weir_fiber *fiber;       /* NULL once it has been left */
  const lua_State *thread; /* which must not yield to its resumer while the frame is open */
  const char *name;        /* of the step, or NULL */
  int64_t timeout_ns;      /* or WEIR_NEVER */
  lua_Integer mark;        /* from core.with_mark, or 0 */
  frame_kind kind;
} frame;

/* The frame of a fiber's scope, or NULL for its root. */
static inline frame *frame_of(weir_scope *scope) {
  return scope->outer ? weir_container_of(scope, frame, scope) : NULL;
}

/* Has an open frame time out `left_ns` from now, in place of any earlier time. */
void frame_set_timer(frame *self, int64_t left_ns);

/* Pushes the error for the reason why the scope was cancelled. */
void frame_push_error(lua_State *L, weir_scope *cancelled);

#endif
