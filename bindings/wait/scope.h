/* Entering and leaving scopes, and raising their cancellation in Lua. */
#ifndef BINDINGS_WAIT_SCOPE_H
#define BINDINGS_WAIT_SCOPE_H

#include "frame.h"

/* Enters the frame's scope and starts its timeout. `self` has its kind, name, timeout and the
 * scope's flags set, and the rest zeroed. Never raises. */
void frame_enter(lua_State *L, frame *self);

/* As frame_enter, at the beginning of a task's turn. Reading the clock costs a tenth of a short
 * task, so a long timeout starts only when the task waits, or has computed for a tick. Until then
 * the frame is the runner's `unarmed`, which the caller must clear when it leaves the frame. */
void frame_enter_lazily(lua_State *L, frame *self);

/* Leaves the scope, and stops its timeout. Never raises. */
void frame_close(lua_State *L, frame *self);

/* Leaves the scope after the call has ended with `status`. If it failed, or was cancelled though
 * it returned, the result is false and the error is on top. */
bool frame_leave(lua_State *L, frame *self, int status);

/* Pushes the error for code inside the `cancelled` scope, and counts it as raised there. */
void scope_push_error(lua_State *L, weir_scope *cancelled);

/* Raises the error of scope_push_error. */
int scope_raise(lua_State *L, weir_scope *cancelled);

#endif
