/* Lending slots: a task that waits for tasks of its own queue lends them its slots.
 *
 * Spawned members of a group act for the task that opened it, their owner. The owner lends its
 * slots for as long as it or any of them is in such a wait. */
#ifndef WEIR_LEND_H
#define WEIR_LEND_H

#include "task.h"

/* The task on whose behalf `task` runs; most often itself. */
weir_task *weir_task_owner(weir_task *task);

/* Call once `fiber` has parked to wait for tasks of `queue`. If that is its owner's queue, the
 * owner lends its slots and its fiber is returned; else NULL. */
weir_fiber *weir_lend_begin(weir_fiber *fiber, const weir_queue *queue);

/* Call as a wait that has lent slots ends. False if the fiber has parked again, until the slots
 * are back. */
bool weir_lend_end(weir_fiber *fiber);

/* For admission.c: the task has its slots again, so the fiber that waits for them can go on. */
void weir_lend_returned(weir_task *task);

/* If the task has lent its slots, it takes them back at once, even beyond the limits. */
void weir_lend_reclaim(weir_task *task);

#endif
