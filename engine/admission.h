/* Admission: the order of a queue's waiting tasks, and which of them may start. */
#ifndef WEIR_ADMISSION_H
#define WEIR_ADMISSION_H

#include "queue.h"

/* The next task that needs a fiber, with its slots taken and its cost spent, or NULL. On the way
 * it wakes admitted tasks that have a fiber already. If only time is in the way, it sets a timer.
 */
weir_task *weir_queue_next(weir_queue *queue);

/* Has the loop call weir_queue_next soon. Call after any change that may let a task start. */
void weir_queue_schedule(weir_queue *queue);

/* Ways into the line: at the back of its priority; ahead of all priorities; ahead of even those,
 * for a task that has its slots and only needs its cost; and past all bounds, to fail. */
void weir_line_append(weir_task *task);
void weir_line_unshift(weir_task *task);
void weir_line_respend(weir_task *task);
void weir_line_fail_unstarted(weir_task *task);

/* Lines up a task that is back from aside. It needs slots, and nothing else. */
void weir_line_return(weir_task *task);

/* Moves a task that is in line to the front of its priority. Tasks moved with the same `front`,
 * which starts as 0, keep their order. */
void weir_line_promote(weir_task *task, int64_t *front);

/* Does nothing if the task is nowhere. */
void weir_line_leave(weir_task *task);

/* The task, which has an excuse, needs it no longer. */
void weir_replay_end(weir_task *task);

/* Takes a task's slots whether they are free or not; gives them back. */
void weir_slots_take(weir_task *task);
void weir_slots_release(weir_task *task);

#endif
