/* Calls inside a scope: timeouts and shields. */
#ifndef BINDINGS_SCOPE_H
#define BINDINGS_SCOPE_H

#include "bindings/task/worker.h"

/* A scope around one protected call. It lies in a userdata on the calling function's stack. */
typedef struct frame {
  weir_scope scope;
  weir_timer timer;
  weir_fiber *fiber;
  const lua_State *thread; /* which must not yield to its resumer while this is open */
  const char *name;        /* of the step, or NULL */
  int64_t timeout_ns;      /* or WEIR_NEVER */

  /* For record.c. */
  const char *identity; /* of a recorded step, else NULL */
  size_t identity_length;
  bool retries;
  record *former_record;
  anchor claims;                                   /* made in it */
  int64_t claims_before_first, claims_before_this; /* of attempts: how many the run had made */
} frame;

/* `self` has its name, timeout and the scope's flags set, and the rest zeroed. Never raises. */
void frame_enter(lua_State *L, frame *self);

/* Leaves the scope after the call has ended with `status`. If it failed, or was cancelled though
 * it returned, the result is false and the error is on top. */
bool frame_leave(lua_State *L, frame *self, int status);

/* The frame of a fiber's scope, or NULL for its root. */
static inline frame *frame_of(weir_scope *scope) {
  return scope->outer ? weir_owner(scope, frame, scope) : NULL;
}

/* The error that code inside the `cancelled` scope gets. */
void scope_push_error(lua_State *L, weir_scope *cancelled);
int scope_raise(lua_State *L, weir_scope *cancelled);

int scope_timeout(lua_State *L); /* weir.timeout(duration, fn, ...) */
int scope_shield(lua_State *L);  /* weir.shield(fn, ...) */

/* core.movable_timeout(seconds, fn, ...): as weir.timeout, but `fn` gets one more argument. That is
 * a function with which any task may set the time left, until it has run out or the call ends. */
int scope_movable_timeout(lua_State *L);

/* core.until_stop(fn, ...): a drain cancels the call. */
int scope_until_stop(lua_State *L);

#endif
