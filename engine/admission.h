/* Admission: the order of a queue's waiting tasks, and which of them may start. */
#ifndef WEIR_ADMISSION_H
#define WEIR_ADMISSION_H

#include "queue.h"

/* Admits the next task that needs a fiber: takes its slots, spends its cost and returns it. NULL
 * if none may start; if only time is in the way, a timer is set. Admitted tasks that have a
 * fiber already, such as retries, are woken and not returned. */
weir_task *weir_queue_next(weir_queue *queue);

/* Has the loop call weir_queue_next soon. Call after any change that may let a task start. */
void weir_queue_schedule(weir_queue *queue);

/* Puts the task in line, behind the others of its priority. */
void weir_line_append(weir_task *task);

/* As weir_line_append, for a task that is known to have no key and to be no replay. */
void weir_line_append_keyless(weir_queue *queue, weir_task *task, int64_t priority);

/* Puts the task in line, ahead of all priorities. */
void weir_line_unshift(weir_task *task);

/* Puts a task that has its slots, and only needs to spend its cost again, at the very front. */
void weir_line_respend(weir_task *task);

/* Has the task get a fiber at once, past all bounds, only so that it can fail. */
void weir_line_fail_unstarted(weir_task *task);

/* Lines up a task that has lent its slots and wants them back. Rates and quotas do not apply. */
void weir_line_return(weir_task *task);

/* Moves a task that is in line to the front of its priority. Tasks moved with the same `front`,
 * which starts as 0, keep their order. */
void weir_line_promote(weir_task *task, int64_t *front);

/* Takes the task out of whichever heap it waits in. Does nothing if it is in none. */
void weir_line_leave(weir_task *task);

/* The task, which was marked as a replay, is one no longer. Another replay may then begin. */
void weir_replay_end(weir_task *task);

/* Takes the task's slots in its queue and its key, even beyond the limits. */
void weir_slots_take(weir_task *task);

/* Gives back the slots of a running task, and lets others have them. */
void weir_slots_release(weir_task *task);

#endif
