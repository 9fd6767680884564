/* What a task must pass to start: slots, a bucket and a hold-off time.
 * A queue has one gate, and each of its busy keys another. */
#ifndef WEIR_GATE_H
#define WEIR_GATE_H

#include "bucket.h"

#define WEIR_UNBOUNDED INT64_MAX

/* A gate's settings. All keys of a queue share theirs. */
typedef struct weir_bounds {
  int64_t limit; /* slots */
  weir_rate rate;
} weir_bounds;

/* A zeroed gate is open. */
typedef struct weir_gate {
  int64_t taken; /* slots */
  int64_t held_until_ns;
  weir_bucket bucket;
} weir_gate;

/* Whether `slots` more can be taken. More slots than the limit fit only an empty gate. */
static inline bool weir_gate_fits(const weir_gate *gate, const weir_bounds *bounds, int64_t slots) {
  return slots <= bounds->limit - gate->taken || gate->taken == 0;
}

/* Whether the gate has a rate or a hold-off. If not, the caller need not read the clock. */
static inline bool weir_gate_timed(const weir_gate *gate, const weir_bounds *bounds) {
  return bounds->rate.interval_ns != 0 || gate->held_until_ns != 0;
}

/* When the bucket and the hold-off allow a start of this cost. */
static inline int64_t weir_gate_due(weir_gate *gate, const weir_bounds *bounds, int64_t now_ns,
                                    double cost) {
  if (gate->held_until_ns <= now_ns) gate->held_until_ns = 0;
  return weir_time_latest(gate->held_until_ns,
                          weir_bucket_due(&gate->bucket, &bounds->rate, now_ns, cost));
}

/* The time from which an unused gate is the same as a new one, and so can be freed. */
static inline int64_t weir_gate_idle_at(const weir_gate *gate) {
  return weir_time_latest(gate->held_until_ns, weir_time_from(gate->bucket.full_at_ns));
}

#endif
