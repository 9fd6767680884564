/* A task's record and its life: submitted, perhaps held, lined up, run, settled, finished.
 *
 * The host allocates the record and keeps it until `weir_host.finished` reports it. */
#ifndef WEIR_TASK_H
#define WEIR_TASK_H

#include <string.h>

#include "fiber.h"

typedef struct weir_costs weir_costs;
typedef struct weir_group weir_group;
typedef struct weir_lane weir_lane;
typedef struct weir_listener weir_listener;
typedef struct weir_queue weir_queue;

#define WEIR_MAX_SLOTS INT32_MAX

typedef enum weir_outcome {
  WEIR_UNSETTLED,
  WEIR_SUCCEEDED,
  WEIR_FAILED,
  WEIR_CANCELLED,
  WEIR_OUTCOMES
} weir_outcome;

/* Which heap holds a task's node. */
typedef enum weir_place {
  WEIR_NOWHERE,
  WEIR_IN_LINE,
  WEIR_FAILING_UNSTARTED, /* it will fail unstarted, and only needs a fiber to do so */
  WEIR_AWAITING_REPLAY,   /* see weir_replay */
  WEIR_WITHHELD,          /* see pace.h */
  WEIR_RETURNING_TO_KEY,  /* it has lent its slots, and waits for its key's */
  WEIR_RETURNING,         /* it has lent its slots, and waits only for its queue's */
} weir_place;

/* A replay is a task that only has to fetch a stored result. It begins past all bounds, with no
 * slot and at no cost. If it finds that it must run after all, it calls weir_task_readmit. */
typedef enum weir_replay { WEIR_NO_REPLAY, WEIR_REPLAY_PENDING, WEIR_REPLAY_RUNNING } weir_replay;

/* An edge from a task to one that it needs. */
typedef struct weir_need {
  weir_entry entry; /* among the watchers of `needed` */
  weir_task *needed, *dependent;
} weir_need;

/* A task's delay and deadline. The host sets the two durations, and zeroes the rest. */
typedef struct weir_timing {
  int64_t delay_ns;
  int64_t deadline_ns; /* from the push, or WEIR_NEVER */

  weir_task *task;
  weir_timer delay, deadline;
} weir_timing;

/* The options of a task; most tasks have none. The host sets the fields up to `replay`, and
 * zeroes the rest. */
typedef struct weir_task_options {
  int64_t priority;
  double cost;
  weir_costs *costs;   /* if the queue has quotas */
  weir_timing *timing; /* or NULL */
  weir_lane *lane;     /* from weir_lane_acquire; released when the task finishes */
  weir_group *group;
  weir_group *adopter; /* see group.h; the host sets it only for a task that is in no group */
  weir_need *needs;    /* with `needed` set */
  uint32_t need_count;
  int32_t slots;  /* 1 to WEIR_MAX_SLOTS */
  uint8_t replay; /* weir_replay */

  bool paced_start; /* it counts among its group's begun members */
  uint32_t unmet_needs;
  weir_task *task;
  weir_listener *listener; /* for a signal; closed when the task finishes */
  weir_list member;        /* in the group, or else among its adopter's descendants */
} weir_task_options;

/* Starts zeroed. The host sets `options`, `bytes` and `from_main`. */
struct weir_task {
  weir_node node;
  weir_list link;             /* among the queue's tasks */
  weir_list watchers;         /* fibers that await it, and needs */
  weir_queue *queue;          /* until it has finished */
  weir_fiber *fiber;          /* from its start until it has finished */
  weir_task_options *options; /* or NULL */
  int64_t id;
  int64_t bytes;
  int64_t since_ns; /* the host's, while the loop is watched */
  uint32_t attempts;
  uint16_t generation; /* of the adaptive limit, when the attempt began */
  uint8_t outcome;     /* weir_outcome */
  uint8_t place;       /* weir_place */
  uint8_t reason;      /* weir_reason, if it was stopped */
  bool running;        /* it holds its slots */
  bool lending;        /* it has lent its slots, and will take them back */
  bool from_main;      /* a drain cancels it unless it has begun */
  bool retried;        /* it is to fail, and another task will stand for its next attempt */
  bool is_service;     /* it works for other tasks, so main does not wait for it in a drain */
  bool bypassed;       /* it was let in beyond the capacity */
  bool unwatched;      /* the host's own work, which observers do not hear of */
};

/* How many slots the task takes while it runs. */
static inline int64_t weir_task_slots(const weir_task *task) {
  return task->options ? task->options->slots : 1;
}

/* The lane of the task's key, or NULL. */
static inline weir_lane *weir_task_lane(const weir_task *task) {
  return task->options ? task->options->lane : NULL;
}

/* The group that the task is a member of, or NULL. */
static inline weir_group *weir_task_group(const weir_task *task) {
  return task->options ? task->options->group : NULL;
}

/* The innermost group that adopts what the task starts, or NULL. */
static inline weir_group *weir_task_adopter(const weir_task *task) {
  return task->options ? task->options->adopter : NULL;
}

/* Grows with the order in which tasks settle. A settled task has no other use for its rank. */
static inline int64_t weir_task_end_order(const weir_task *task) { return task->node.rank.minor; }

/* Whether the task's delay is still running. */
static inline bool weir_task_delayed(const weir_task *task) {
  return task->options && task->options->timing &&
         weir_timer_running(&task->options->timing->delay);
}

/* The task whose `node` this is. */
static inline weir_task *weir_task_of(weir_node *node) {
  return weir_container_of(node, weir_task, node);
}

/* Makes the record of a task that has succeeded and finished as good as new. It keeps its options,
 * of which the host must set the timing, the costs, the lane and the group again. */
static inline void weir_task_reset(weir_task *task) {
  task->bytes = 0;
  memset(&task->attempts, 0, sizeof *task - offsetof(weir_task, attempts));
}

/* Adds the task to `queue`, at the very front if `unshift`. Room is the caller's concern.
 * It may finish at once, if it needs a cancelled task or joins a cancelled group. */
void weir_task_submit(weir_task *task, weir_queue *queue, bool unshift);

/* Gives an admitted task its fiber. If the task has a `reason`, its root scope starts cancelled. */
void weir_task_begin(weir_task *task, weir_fiber *fiber);

/* Stops the task: at once if it has no fiber, else at its waits. The first reason stays. */
void weir_task_cancel(weir_task *task, weir_reason reason);

/* Fixes the outcome. The task keeps its slots and fiber, and its root scope is fresh again. */
void weir_task_settle(weir_task *task, weir_outcome outcome);

/* Frees what a settled task held and wakes its watchers. Returns whether it was awaited. */
bool weir_task_finish(weir_task *task);

/* Parks `fiber` until the unfinished `task` has finished. */
void weir_task_await(weir_task *task, weir_fiber *fiber);

/* Parks the task's fiber before a retry: it frees its slots, pauses, and lines up again. */
void weir_task_readmit(weir_task *task, int64_t pause_ns);

/* Parks the task's fiber, in its slots, until its cost has been spent once more. */
void weir_task_respend(weir_task *task);

/* Holds back the task's key, or its queue if it has none. Returns how much longer that is held. The
 * task is not a spawned one. */
int64_t weir_task_hold_back(weir_task *task, int64_t duration_ns);

#endif
