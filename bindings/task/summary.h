/* The error of kind `failed`, which stands for the failures of many tasks. */
#ifndef BINDINGS_TASK_SUMMARY_H
#define BINDINGS_TASK_SUMMARY_H

#include <lua.h>
#include <stdint.h>

#include "failure.h"

/* Pushes the error for `count` failures, of which the first `listed` are on top of the stack, and
 * then the traceback of the very first. Some may be known to be `skipped`. */
void summary_push(lua_State *L, int listed, int64_t count, int64_t skipped);

/* core.raise_failed(failed tasks, results): raises kind `failed` for those tasks, and sees their
 * failures. */
int summary_raise_listed(lua_State *L);

/* Raises kind `failed` if the list has unseen failures, and marks them as seen. */
void failures_raise_unseen(lua_State *L, failure_list *failures);

#endif
