/* Lets a task that could start at once into a queue whose capacity is filled by tasks that their
 * keys hold back. At most `limit` unfinished tasks are in by this way, so memory stays bounded. */
#ifndef WEIR_BYPASS_H
#define WEIR_BYPASS_H

#include "queue.h"

/* Whether `task`, which has its lane but is not submitted yet, may bypass the capacity. */
bool weir_bypass_allows(weir_queue *queue, const weir_task *task);

/* Whether a newcomer with `task` may overtake the waiting producers: none of them has its key, and
 * the first does not wait for bytes. */
bool weir_bypass_is_next(weir_queue *queue, const weir_task *task);

/* Call as a producer begins to wait for room. `again` keeps its place at the front. */
void weir_bypass_register(weir_queue *queue, weir_fiber *producer, bool again);

/* Call when a registered producer runs again. */
void weir_bypass_deregister(weir_queue *queue, weir_fiber *producer);

/* Invites a waiting producer whose task may bypass the capacity, if there is one. */
void weir_bypass_offer(weir_queue *queue);

#endif
