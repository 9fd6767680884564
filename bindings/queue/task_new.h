/* Makes a task from a job and its arguments. */
#ifndef BINDINGS_QUEUE_TASK_NEW_H
#define BINDINGS_QUEUE_TASK_NEW_H

#include "bindings/task/task.h"
#include "queue.h"

/* A member of a group always has extras. So has an item of a `map` or a `stream`, and if the
 * options that are computed from it are bad, its task is made all the same, to fail unstarted. */
typedef enum task_role { TASK_ALONE, TASK_MEMBER, TASK_ITEM } task_role;

/* The job is at `index`, and all above it are the arguments. `target`, the queue at index 1, is
 * NULL for a spawned task. Pushes the task, right above the tasks that it needs; nothing refers to
 * it yet. */
task *task_new(lua_State *L, int index, const queue *target, task_role role);

/* Pushes the error of the task at `handle`, whose options are bad. If the error is a string, the
 * item's index and value are added to it. */
void task_push_invalid(lua_State *L, int handle);

/* The bytes in the results of the task at `handle`, counted as those in arguments are. */
int64_t task_result_bytes(lua_State *L, int handle);

#endif
