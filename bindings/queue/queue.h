/* The queue object, and what keeps it alive. methods.h has what scripts call on it. */
#ifndef BINDINGS_QUEUE_QUEUE_H
#define BINDINGS_QUEUE_QUEUE_H

#include "bindings/base/runtime.h"
#include "bindings/task/failure.h"
#include "floor.h"

/* A queue's user values. */
typedef enum queue_value {
  QUEUE_ON_DONE = 1,
  QUEUE_ON_RETRY,
  QUEUE_ON_FAILED,
  QUEUE_RETRY,         /* the default for its tasks */
  QUEUE_QUOTA_NAMES,   /* by position; false for an unnamed one */
  QUEUE_STORED_QUOTAS, /* see stored_quota.h */
  QUEUE_CAUSE,         /* the error that stopped it */
  QUEUE_VALUES = QUEUE_CAUSE
} queue_value;

enum { QUEUE_MAX_QUOTAS = 16, QUEUE_NAME_SIZE = 100 };

/* What report/ keeps in each queue. Unused when zeroed. */
typedef struct metering {
  void *meter;
  int held_by; /* a bottleneck of report/meter.h */
  int64_t held_since_ns;
  int64_t skipped; /* failed tasks that never began, since one that they needed had failed */
} metering;

typedef struct queue {
  const void *tag; /* tells it from other userdata, faster than its metatable would */
  weir_queue core;
  failure_list failures;
  anchor anchor;
  size_t references; /* tasks and groups that keep it anchored */
  unsigned listened; /* a bit for each QUEUE_ON_ value that is set */
  bool finalized;    /* it has a `__gc` */
  bool has_cause, has_name;

  bool gives_options;  /* every task in it needs extras: it has a deadline or quotas */
  bool gives_attempts; /* its tasks get a timeout or retries from it; see defaults.h */
  bool retries;
  int64_t timeout_ns, deadline_ns;

  int64_t id;
  metering metering;

  /* Of the open groups that feed it: how many know their size, what they still have to push, and
   * how many do not. */
  int64_t known_sources, expected, unknown_sources;

  char name[QUEUE_NAME_SIZE];
  weir_quota quotas[];
} queue;

/* The queue that contains the engine's record, or NULL for the loop's queue of spawned tasks. */
static inline queue *queue_of(weir_queue *core) {
  return core == &core->loop->spawned ? NULL : weir_container_of(core, queue, core);
}

/* Pushes a queue with the default settings, and room for its quotas. */
queue *queue_create(lua_State *L, size_t quota_room);

/* The queue at index 1, or raises. */
queue *queue_check(lua_State *L);

/* Keeps the queue at `index` alive. The first reference takes an anchor that has been reserved.
 * `self` may be NULL. */
static inline void queue_retain(lua_State *L, queue *self, int index) {
  if (!self || WEIR_LIKELY(self->references++ > 0)) return;
  self->anchor = anchor_new(&runtime_of(L)->anchors, L, index);
  queue_floor_of(runtime_of(L))->last_retained = self;
}

/* Undoes one queue_retain. `self` may be NULL. */
static inline void queue_release(queue *self) {
  if (!self || WEIR_LIKELY(--self->references > 0)) return;
  runtime *rt = runtime_of_loop(self->core.loop);
  anchor_drop(&rt->anchors, &self->anchor);
  if (queue_floor_of(rt)->last_retained == self) queue_floor_of(rt)->last_retained = NULL;
}

/* Pushes a user value of a queue that is retained. Never raises. */
void queue_get(lua_State *L, const queue *self, queue_value which);

/* Keeps the error at `index` as the cause of later `closed` errors, if it is the first. The
 * queue is retained. Never raises. */
void queue_note_cause(lua_State *L, queue *self, int index);

/* Gives the queue at `index` a `__gc`. Call it before the queue takes C memory; most never do,
 * and stay cheap to collect. Never raises. */
void queue_need_finalizer(lua_State *L, int index);

/* Whether the running task, or the one that it acts for, is in this queue. */
bool queue_is_own(lua_State *L, const queue *self);

/* Adds "queue 'NAME'", or "no queue" for spawned tasks. Never raises. */
void queue_add_name(label *to, weir_queue *core);

#endif
