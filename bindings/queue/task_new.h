/* Makes a task from a job and its arguments. */
#ifndef BINDINGS_QUEUE_TASK_NEW_H
#define BINDINGS_QUEUE_TASK_NEW_H

#include "bindings/task/job.h"
#include "bindings/task/task.h"
#include "engine/cost.h"
#include "queue.h"

/* A member of a group always has extras. */
typedef enum task_role { TASK_ALONE, TASK_MEMBER } task_role;

/* The job is at `index`, and all above it are the arguments. `target`, the queue at index 1, is
 * NULL for a spawned task. Pushes the task, right above the tasks that it needs; nothing refers to
 * it yet. */
task *task_new(lua_State *L, int index, const queue *target, task_role role);

/* The job of an `each`, a `map` or a `stream`, read once for all items. The functions that take one
 * must be called from one C function, whose stack is the queue, the job's values and the item. */
typedef struct item_job {
  bool keeps_item; /* the caller sets this and the next; see `task` */
  uint8_t wanted_results;
  job wanted;
  bool has_fixed_extras; /* they are the same for each item, and a run leaves them so */
  int extra_values;      /* with room for a key and a name, even if this item has none */
  bool has_model;        /* a stream needs a new record for each item, which can copy its extras */
  task_extras model;     /* from an earlier item */
  const queue *target;
  int item;                                /* its stack index */
  weir_quota_cost costs[QUEUE_MAX_QUOTAS]; /* of the latest item */
} item_job;

/* Reads the job at `index`, and leaves its values on the stack. */
void task_read_item_job(lua_State *L, int index, const queue *target, item_job *self);

/* Calls the options that are functions with the item, and pushes their results. False, with the
 * error on top, if an option is bad. */
bool task_compute_item(lua_State *L, item_job *self, job *computed);

/* As task_new, for the item. `computed` is `wanted`, if that has no option to compute. */
task *task_new_item(lua_State *L, item_job *self, const job *computed);

/* Pushes a task for the item that will fail unstarted, with the error on top. */
task *task_new_invalid(lua_State *L, const item_job *self);

/* As task_new_item, in a finished record of this job that is reusable and still anchored. `type` is
 * the item's Lua type. Returns true if it has popped the item, and false if it has pushed the task.
 * Never allocates. */
bool task_renew(lua_State *L, task *spare, const item_job *self, const job *computed, int type);

/* Pushes the error of the task at `handle`, whose options are bad. If the error is a string, the
 * item's index and value are added to it. */
void task_push_invalid(lua_State *L, int handle);

/* The bytes in the results of the task at `handle`, counted as those in arguments are. */
int64_t task_result_bytes(lua_State *L, int handle);

#endif
