/* No failure is lost: one that nobody has seen within a second is printed, and fails the run. */
#ifndef BINDINGS_TASK_UNSEEN_H
#define BINDINGS_TASK_UNSEEN_H

#include "bindings/base/runtime.h"
#include "failure.h"

/* Prints the unseen failures whose second is not over yet. Call it after the last task. */
void failures_print_all(runtime *rt);

/* Marks the failure at `index` as seen, and those that caused it. */
void failure_see(lua_State *L, int index);

/* Replaces the failure on top with its error, and sees it. */
void failure_deliver(lua_State *L);

/* core.print_failure(failed task): prints the failure, and counts it as seen. */
int failure_print_now(lua_State *L);

/* Marks the failure on top as unseen, and has it printed in a second unless it is seen. May
 * raise. */
void failure_print_later(lua_State *L, failure *self);

/* Prints the oldest failure early if too many are waiting to be printed. Never raises. */
void failures_print_excess(runtime *rt);

/* Marks all failures of a queue as seen, also those that the list has only counted. */
void failures_see_all(lua_State *L, failure_list *failures);

#endif
