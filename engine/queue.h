/* A queue's settings, its counts, and those who wait for room in it or for it to be empty.
 * Which task starts next is admission.h's subject. */
#ifndef WEIR_QUEUE_H
#define WEIR_QUEUE_H

#include "lane.h"
#include "quota.h"

/* A limit that follows the load. `max` is 0 if the limit is fixed. */
typedef struct weir_adaptive {
  int64_t min, max;
  int64_t successes;   /* since the limit last changed */
  uint16_t generation; /* changes with each halving */
  bool halved;         /* once it has, it grows by one per `limit` successes, not per success */
} weir_adaptive;

/* Caller-owned, and kept while it has tasks or waiters. */
struct weir_queue {
  weir_entry entry; /* in the ready list while a task might be able to start */
  weir_list link;   /* among the loop's queues while it has tasks */
  weir_loop *loop;

  weir_bounds bounds, key_bounds;
  weir_adaptive adaptive;
  int64_t capacity, max_bytes;
  weir_quota *quotas; /* the caller's array */
  size_t quota_count;
  bool stop_on_failure;

  bool paused, closed, cancelled;
  bool has_holds;   /* a `retry_after` may be holding back the queue or a key */
  bool left_undone; /* a drain has cancelled one of its tasks */

  weir_gate gate;
  weir_lanes lanes;
  weir_heap line;       /* tasks without a key */
  weir_heap open_lanes; /* lanes that have tasks, and are not known to be blocked */
  weir_heap returning;  /* tasks that have lent their slots, and wait to get them back */
  weir_heap failing;    /* tasks that will fail unstarted, and only need a fiber to do so */
  weir_heap replays;    /* tasks that only fetch a stored result; see weir_replay */
  int running_replays;
  int paced_groups;
  weir_list open_groups;           /* paced groups whose withheld tasks may be able to start */
  weir_timer timer;                /* when the first in line is due */
  const weir_quota *awaited_quota; /* while that timer runs: the quota that set it, or NULL */
  int64_t back, front;             /* the last places in line given out at either end */

  weir_list tasks; /* unfinished, oldest first */
  int64_t submitted, unfinished, running, withheld, bytes, retried;
  int64_t settled[WEIR_OUTCOMES];

  weir_list producers;         /* fibers that wait for room, in order */
  weir_fiber *invited;         /* the producer that has been woken to use the room */
  weir_list keyless_producers; /* those of the producers whose task has no key */
  weir_list awaited_lanes;     /* lanes that have producers, and may have nothing in their way */
  int64_t bypassed;            /* unfinished tasks that were let in beyond the capacity */
  weir_list unshifters;        /* fibers that have unshifted, and wait while it is overfull */
  weir_list joiners;           /* fibers that wait until it is done */

  /* For deadlock.c. */
  weir_list blocked_holders;
  uint64_t holders_mark, tasks_mark;
};

/* Sets up an empty queue with no bound of any kind. */
void weir_queue_init(weir_queue *queue, weir_loop *loop);

/* Frees the lanes and quotas of a queue that has no tasks. It stays usable, without them. */
void weir_queue_free(weir_queue *queue);

/* How many tasks are unfinished, and neither running nor withheld. */
static inline int64_t weir_queue_waiting(const weir_queue *queue) {
  return queue->unfinished - queue->running - queue->withheld;
}

/* Whether it has no tasks, or only withheld ones that their readers do not ask for. */
static inline bool weir_queue_is_done(const weir_queue *queue) {
  return queue->unfinished == queue->withheld && weir_list_empty(&queue->open_groups);
}

/* Sets the limit to `min`. If `max` is greater, the limit then adapts between the two. */
void weir_queue_set_limit(weir_queue *queue, int64_t min, int64_t max);

/* Sets the rate, and the burst of the queue and its keys. Tokens that are owed stay owed. */
void weir_queue_set_rate(weir_queue *queue, double per_second, double burst);

/* Ends the holds on the queue and its keys, and the pauses of the tasks that caused them. */
void weir_queue_end_holds(weir_queue *queue);

/* A paused queue starts no task. Running tasks go on. */
void weir_queue_set_paused(weir_queue *queue, bool paused);

/* Tells an adaptive limit that an attempt of `task` met a timeout or an overload. */
void weir_queue_back_off(weir_queue *queue, const weir_task *task);

/* Marks the queue as closed, and wakes the waiting producers so that the host can refuse them. */
void weir_queue_close(weir_queue *queue);

/* Closes the queue and cancels all of its tasks. */
void weir_queue_cancel(weir_queue *queue);

/* Whether the task is within `max_bytes`. A larger task still fits an empty queue. */
static inline bool weir_queue_fits_bytes(const weir_queue *queue, const weir_task *task) {
  return task->bytes <= queue->max_bytes - queue->bytes || queue->unfinished == queue->withheld;
}

/* Whether a new producer of `task` finds no room. weir_queue_bypass may still let the task in. */
bool weir_queue_full(const weir_queue *queue, const weir_task *task);

/* Whether a newcomer with `task`, which has its lane, may go into the full queue all the same.
 * If so, the caller must submit the task. */
bool weir_queue_bypass(weir_queue *queue, weir_task *task);

/* Whether the queue holds more than its bounds allow, as it can after an unshift. */
bool weir_queue_overfull(const weir_queue *queue);

/* Parks `fiber` until there may be room for `task`, which has its lane. When it runs again it calls
 * weir_queue_claim_room, and after using the room or leaving it, weir_queue_offer_room. */
void weir_queue_await_room(weir_queue *queue, weir_fiber *fiber, weir_task *task, bool again);

/* For a producer that has just woken: whether it is to submit its task now. `wanted` is false if
 * it has been cancelled or refused meanwhile. */
bool weir_queue_claim_room(weir_queue *queue, weir_fiber *fiber, bool wanted);

/* Wakes a producer, and keeps the room for it until it calls weir_queue_claim_room. */
void weir_queue_invite(weir_queue *queue, weir_fiber *producer);

/* Wakes those for whom there is room now. */
void weir_queue_offer_room(weir_queue *queue);

/* Parks `fiber` until the queue is no longer overfull. */
void weir_queue_await_shrinking(weir_queue *queue, weir_fiber *fiber);

/* Parks `fiber` until the queue is done. It must check weir_queue_is_done when it runs again. */
void weir_queue_await_empty(weir_queue *queue, weir_fiber *fiber);

/* For task.c: counts a task that is being submitted. */
void weir_queue_add(weir_queue *queue, weir_task *task);

/* For task.c: counts the task's outcome, adapts the limit and applies `stop_on_failure`. */
void weir_queue_settle(weir_queue *queue, const weir_task *task, weir_outcome outcome);

/* For task.c: takes a finished task out, and wakes those who wait for room or for the queue. */
void weir_queue_remove(weir_queue *queue, weir_task *task);

#endif
