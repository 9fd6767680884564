/* Attempts: a body under a timeout, run again for as long as its retry policy says.
 * The policy itself is scripts/weir/flow/retry.lua, which is not even loaded until an attempt
 * fails. */
#ifndef BINDINGS_RUN_ATTEMPT_H
#define BINDINGS_RUN_ATTEMPT_H

#include "bindings/base/runner.h"
#include "bindings/task/task.h"

/* Use as `return attempts_run(...)`, with a stack of: anything, traceback_handler, body, retry or
 * nil, name or nil, arguments.
 * The attempts of a `whole` task give up its slot between them; those of a step keep it. */
int attempts_run(lua_State *L, int64_t timeout_ns, bool whole);

/* Most tasks succeed at their first attempt. So the runner makes that call itself, between the next
 * two functions, which neither allocate nor raise. */

/* Enters the scope of the running task's first attempt. False if the runner has no memory set aside
 * for that yet, which attempts_run sees to. */
bool attempt_begin_first(lua_State *L, runner *self, const task *begun);

/* Leaves that scope after the call has ended with `status`. Returns whether it has succeeded. */
bool attempt_end_first(lua_State *L, runner *self, int status);

/* (the error of the first attempt, or nothing if that has returned too late) Goes on as
 * attempts_run would. */
int attempts_continue(lua_State *L);

#endif
