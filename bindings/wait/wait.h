/* What every function that waits does first and last, and the plainest such functions. */
#ifndef BINDINGS_WAIT_WAIT_H
#define BINDINGS_WAIT_WAIT_H

#include "bindings/base/runner.h"
#include "scope.h"

/* Whether a yield from here would reach the scheduler. */
static inline bool wait_is_possible(lua_State *L) {
  const runtime *rt = runtime_of(L);
  return L == rt->running && !rt->current->pinned && lua_isyieldable(L);
}

/* Raises the error for a wait where Lua cannot yield. */
int wait_refuse(lua_State *L);

/* Raises if the runner's innermost scope is cancelled. */
static inline void wait_check_cancelled(lua_State *L, const runner *self) {
  if (self->fiber.scope->cancelled) scope_raise(L, self->fiber.scope->cancelled);
}

/* Raises if the task is cancelled or cannot wait here. Call it before parking, and allocate
 * nothing between parking and the yield: a finalizer might run. */
static inline runner *wait_check(lua_State *L) {
  runner *self = runner_check(L);
  wait_check_cancelled(L, self);
  if (!wait_is_possible(L)) wait_refuse(L);
  return self;
}

/* Whether the wait that has just ended was cancelled or deadlocked. */
static inline bool wait_was_interrupted(const runner *self) {
  return self->fiber.wait.deadlocked || self->fiber.scope->cancelled;
}

/* Pushes the error for a wait that was interrupted. */
void wait_push_interruption(lua_State *L);

/* Raises if the wait that has just ended was interrupted. Call it first in a continuation. */
void wait_end(lua_State *L);

/* A continuation that does wait_end, and returns nothing. */
int wait_resumed(lua_State *L, int status, lua_KContext unused);

/* A continuation that raises the value on top. */
int wait_raise(lua_State *L, int status, lua_KContext unused);

/* weir.sleep(duration) */
int wait_sleep(lua_State *L);

/* weir.yield() */
int wait_yield(lua_State *L);

#endif
