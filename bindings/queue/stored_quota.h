/* With a resume file, what a queue spends of its quotas outlasts the run. scripts/weir/resume/
 * quotas.lua stores it. */
#ifndef BINDINGS_QUEUE_STORED_QUOTA_H
#define BINDINGS_QUEUE_STORED_QUOTA_H

#include <lua.h>

#include "engine/task.h"

/* Counts what earlier runs have spent against the queue at `index`, unless that has been done. */
void quota_restore(lua_State *L, int index);

/* Stores the cost that the running task has just spent, if it is to be stored, before its work can
 * have any effect. It may wait, as lua_callk does. */
void quota_store_cost(lua_State *L, lua_KContext context, lua_KFunction then);

/* Stores a correction of what the running task has spent of one quota. It does not wait. */
void quota_store_change(lua_State *L, weir_task *running, size_t quota, double change);

#endif
