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

/* Turns pacing on. The group must have a queue, and no members yet. */
void weir_pace_begin(weir_group *group);

/* Call when the reader has been given a result. It returns one credit. */
void weir_pace_read(weir_group *group);

/* Call when the reader begins to wait for a result. Members may then start freely. */
void weir_pace_wait(weir_group *group);

/* Whether withheld members hold so much memory that no more should be added. */
bool weir_pace_is_full(const weir_group *group);

/* Whether pacing lets the task start. */
bool weir_pace_allows(const weir_task *task);

/* For admission.c: whether the reader of a task that may not start has only just been woken. It is
 * then worth letting that run before the task is withheld. */
bool weir_pace_reader_is_due(const weir_task *task);

/* For admission.c: counts the task's start against its group, if that is paced. */
void weir_pace_start(weir_task *task);

/* For admission.c: adds a task that is in no heap to its group's withheld tasks. */
void weir_pace_withhold(weir_task *task);

/* For admission.c: takes a withheld task out again. It is then in no heap. */
void weir_pace_release(weir_task *task);

/* The first of the queue's withheld tasks that may start now, or NULL. */
weir_task *weir_pace_first(weir_queue *queue);

#endif
