/* A lane is one key of a queue: its gate and its waiting tasks. It exists only while a task has
 * the key, or while its gate still remembers one. */
#ifndef WEIR_LANE_H
#define WEIR_LANE_H

#include "gate.h"
#include "task.h"

/* Why a lane is hidden from admission. */
typedef enum weir_lane_block_reason {
  WEIR_LANE_UNBLOCKED,
  WEIR_LANE_AT_LIMIT,
  WEIR_LANE_AT_RATE,
  WEIR_LANE_HELD_OFF,
  WEIR_LANE_BLOCK_REASONS
} weir_lane_block_reason;

struct weir_lane {
  weir_node node; /* among the queue's lanes, ranked as its first task, unless known blocked */
  weir_heap line;
  weir_heap returning; /* tasks that have lent their slots, and wait for the key's */
  weir_list producers; /* fibers that wait for room for a task with this key, in order */
  weir_list awaited;   /* among the queue's awaited lanes */
  weir_gate gate;
  weir_timer timer; /* unblocks it, or frees it once idle */
  weir_queue *queue;
  size_t users; /* unfinished tasks, and those that wait for room */
  weir_lane *next_in_bucket;
  uint64_t holders_mark; /* for deadlock.c */
  uint64_t hash;
  size_t key_length;
  int key_type;
  uint8_t blocked_by; /* weir_lane_block_reason */
  char key[];
};

/* A queue's lanes by key. Zeroed, it is empty. */
typedef struct weir_lanes {
  weir_lane **buckets;
  size_t count, capacity;
  int64_t open;                             /* those among the queue's open lanes */
  int64_t blocked[WEIR_LANE_BLOCK_REASONS]; /* those that are blocked, by reason */
  int64_t held_until_ns;                    /* of the last lane that was blocked by a hold-off */
} weir_lanes;

/* Keys are equal if their type, which is the host's own code, and their bytes are. */
typedef struct weir_key {
  int type;
  const void *bytes;
  size_t length;
} weir_key;

/* The key's lane, with one more user. NULL if there is no memory. */
weir_lane *weir_lane_acquire(weir_queue *queue, weir_key key);

/* Drops one user. After the last, the lane is freed as soon as its gate is idle. */
void weir_lane_release(weir_lane *lane);

/* Has admission look at the lane afresh. Call after any change to its line or gate. */
void weir_lane_refresh(weir_lane *lane);

/* Hides the lane from admission until `due_ns`, or the next refresh. */
void weir_lane_block(weir_lane *lane, int64_t due_ns);

/* Refreshes every lane that has users, as after a change to the bounds of keys. */
void weir_lanes_refresh(weir_queue *queue);

/* Ends the hold-off of every key. */
void weir_lanes_end_holds(weir_queue *queue);

/* Frees the lanes of a queue that has no tasks. */
void weir_lanes_free(weir_queue *queue);

#endif
