/* Makes a task from a job and its arguments. */
#ifndef BINDINGS_TASK_NEW_H
#define BINDINGS_TASK_NEW_H

#include "task.h"

/* The job is at `index`, and all above it are the arguments. `owner`, the queue at index 1, is
 * NULL for a spawned task. Pushes the task, right above the tasks that it needs; nothing refers to
 * it yet. A `member` of a group always has extras. */
task *task_new(lua_State *L, int index, const queue *owner, bool member);

#endif
