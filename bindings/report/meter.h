/* Totals for the queues of each name. They are kept here, since a Lua call for each event would
 * cost more than a short task does. */
#ifndef BINDINGS_REPORT_METER_H
#define BINDINGS_REPORT_METER_H

#include "bindings/queue/queue.h"
#include "histogram.h"

/* Further names share the last meter, so that nothing grows with the number of queues. */
enum { MAX_METERS = 50 };

/* What keeps a queue from starting another task. */
typedef enum bottleneck {
  BOTTLENECK_NONE,
  BOTTLENECK_LIMIT,
  BOTTLENECK_KEY_LIMIT,
  BOTTLENECK_RATE,
  BOTTLENECK_KEY_RATE,
  BOTTLENECK_QUOTA,
  BOTTLENECK_RETRY_AFTER,
  BOTTLENECK_MEMORY,
  BOTTLENECK_PRODUCER,
  BOTTLENECK_PAUSE,
  BOTTLENECK_OTHER, /* delays, needs and the pauses before retries */
  BOTTLENECK_COUNT
} bottleneck;

extern const char *const BOTTLENECK_NAMES[BOTTLENECK_COUNT];

/* The coarser reason that snapshots and metrics show. A key's limit counts as `limit`. A key's
 * rate, a quota and a `retry_after` count as `rate`. */
bottleneck bottleneck_kind(bottleneck exact);

/* The totals of all queues of one name. snapshot.c gives them to Lua. */
typedef struct meter {
  char name[QUEUE_NAME_SIZE];
  int64_t ended[WEIR_OUTCOMES], retried, reused, skipped;
  int64_t held_ns[BOTTLENECK_COUNT];
  histogram wait, run;
} meter;

typedef struct meters {
  int count;
  meter list[MAX_METERS];
} meters;

/* The meter for queues of this name, which it adds if there is none. Never fails. */
meter *meter_named(meters *all, const char *name);

/* What keeps the queue from starting another task at this moment. */
bottleneck bottleneck_of(const weir_queue *core);

/* Adds the time since the last change to the former bottleneck's total, and sets the new one. */
static inline void metering_change(metering *self, bottleneck held_by, int64_t now_ns) {
  ((meter *)self->meter)->held_ns[self->held_by] += now_ns - self->held_since_ns;
  self->held_by = (int)held_by;
  self->held_since_ns = now_ns;
}

#endif
