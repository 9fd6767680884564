/* Attempts: a body under a timeout, run again for as long as its retry policy says.
 * The policy itself is scripts/weir/flow/retry.lua, which is not even loaded until an attempt
 * fails. */
#ifndef BINDINGS_RUN_ATTEMPT_H
#define BINDINGS_RUN_ATTEMPT_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* Use as `return attempts_run(...)`, with a stack of: anything, traceback_handler, body, retry or
 * nil, name or nil, arguments.
 * The attempts of a `whole` task give up its slot between them; those of a step keep it. */
int attempts_run(lua_State *L, int64_t timeout_ns, bool whole);

#endif
