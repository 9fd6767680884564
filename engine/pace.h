/* Keeps a group's members from starting faster than their results are read.
 *
 * Members start freely while the reader waits for one. Otherwise each start takes a credit, each
 * read gives one back, and there are never more credits than the queue's limit. A member whose turn
 * comes without a credit is withheld: it keeps its rank, but counts neither against the queue's
 * bounds nor as a task to wait for, since the reader may never come back. */
#ifndef WEIR_PACE_H
#define WEIR_PACE_H

#include "group.h"
#include "queue.h"

/* Call before the group, which has a queue, gets members. */
void weir_pace_begin(weir_group *group);

/* The reader has been given a result. */
void weir_pace_read(weir_group *group);

/* The reader has begun to wait for a result. */
void weir_pace_wait(weir_group *group);

/* Whether withheld members hold so much memory that no more should be added. */
bool weir_pace_is_full(const weir_group *group);

/* The rest is for admission.c. Whether a task may start as far as the pace goes; and its start. */
bool weir_pace_allows(const weir_task *task);
void weir_pace_start(weir_task *task);

/* Adds a task that is nowhere to those withheld; takes it out again. */
void weir_pace_withhold(weir_task *task);
void weir_pace_release(weir_task *task);

/* The first of the queue's withheld tasks that may start now, or NULL. */
weir_task *weir_pace_first(weir_queue *queue);

#endif
