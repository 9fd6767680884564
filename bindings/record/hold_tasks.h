/* A record is held by the tasks that its work has pushed, and by the services that it relies on.
 * Each such task has extras. */
#ifndef BINDINGS_RECORD_HOLD_TASKS_H
#define BINDINGS_RECORD_HOLD_TASKS_H

#include "bindings/task/task.h"

/* Has a task that the running code is about to submit hold the current record, if there is one. */
void hold_adopt(runtime *rt, task *pushed);

/* Call when an adopted task has finished. `queue_id` is that of its queue, or 0 if it was
 * spawned. */
void hold_release(runtime *rt, task *finished, int64_t queue_id);

/* The running code has seen how the task ended, or is cancelling it. So the task's failure does
 * not keep that code's result from being kept. */
void hold_acknowledge(runtime *rt, task *seen);

/* As hold_acknowledge, for every task of the queue that has failed. */
void hold_acknowledge_failures(runtime *rt, int64_t queue_id);

/* As hold_acknowledge, for every unfinished task of the queue. */
void hold_acknowledge_unfinished(runtime *rt, weir_queue *from);

/* core.rely_on(task, unseen): the current record is held until the task, which came from
 * core.spawn_service and serves other work too, is safe. `unseen` if nobody awaits it. */
int hold_rely_on(lua_State *L);

#endif
