/* What the workflows of stored jobs need from C: where the running code is among the tasks and
 * scopes of a handler, and a say in its recorded work. scripts/weir/jobs/workflow has the rest, and
 * scripts/types/core.lua describes the Lua functions. */
#ifndef BINDINGS_RECORD_WORKFLOW_H
#define BINDINGS_RECORD_WORKFLOW_H

#include "bindings/task/job.h"
#include "floor.h"

/* Whether a worker of stored jobs has asked to see recorded work. */
static inline bool workflow_is_hooked(lua_State *L) {
  return runtime_of(L)->shared_addresses[WORKFLOW_HOOKS];
}

/* Pushes the hook of this name, then the job's label and its version or nil. */
void workflow_push_hook(lua_State *L, const char *name, const job *recorded);

/* Lets the hook replace the body of a recorded task that is about to be made. May raise. */
void workflow_bind_task(lua_State *L, job *recorded, bool is_member);

/* Tells the hook of the task on top, which is recorded and in no group. May raise. */
void workflow_note_pushed(lua_State *L);

/* Adds hook_workflows, locate, running_members, is_under_way and next_claim to the table on top. */
void workflow_register(lua_State *L);

#endif
