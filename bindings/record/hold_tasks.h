/* A record is held by the tasks that its work has pushed, and by the services that it relies on.
 * Each such task has extras. */
#ifndef BINDINGS_RECORD_HOLD_TASKS_H
#define BINDINGS_RECORD_HOLD_TASKS_H

#include "bindings/task/task.h"

/* The task is about to be submitted by the running code. */
void hold_adopt(runtime *rt, task *pushed);

/* An adopted task has finished. */
void hold_release(runtime *rt, task *finished, int64_t queue_id);

/* The running code has seen how the task ended, or is cancelling it. */
void hold_acknowledge(runtime *rt, task *seen);

/* Likewise for all tasks of a queue: those that have failed, or those that are unfinished. */
void hold_acknowledge_failures(runtime *rt, int64_t queue_id);

void hold_acknowledge_unfinished(runtime *rt, weir_queue *from);

/* core.rely_on(task, unseen): the current record is held until the task, which came from
 * core.spawn_service and serves other work too, is safe. `unseen` if nobody awaits it. */
int hold_rely_on(lua_State *L);

#endif
