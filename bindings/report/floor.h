/* The state of report/. base/runtime.h says how the floors share one pointer. */
#ifndef BINDINGS_REPORT_FLOOR_H
#define BINDINGS_REPORT_FLOOR_H

#include "bindings/output/floor.h"
#include "meter.h"

enum {
  LATEST_QUEUES = OUTPUT_VALUES_END, /* a weak list of each meter's newest queue */
  REPORT_VALUES_END
};

/* The latest failures that were printed with one traceback. See failures.c. */
typedef struct repeats {
  uint64_t hash;
  int64_t count, until_ns;
} repeats;

typedef enum event_format { FORMAT_LOG, FORMAT_TRACE, EVENT_FORMATS } event_format;

/* The latest reading of the clock for an event, which later ones may share. See watch.c. */
typedef struct reading {
  int64_t now_ns;
  bool may_be_shared;
  int step;              /* the loop's `batch_left` at the time */
  const weir_queue *fed; /* the queue of that event if it was a push, else NULL */
  unsigned pushes;       /* in a row, to that queue */
  int64_t round_began_ns;
  bool is_rapid; /* the previous round of pushes took under RAPID_ROUND_NS */
} reading;

/* See watch.h and hub.h. */
typedef struct watch {
  meters *meters; /* once the loop is watched */
  metering spawned;
  reading reading;
  weir_list events;
  size_t event_count;
  unsigned observed;                           /* a bit for each event_kind that Lua wants */
  struct event_writer *writers[EVENT_FORMATS]; /* those that are open */
  int64_t dropped;
  bool calling; /* the hub is running */

  uint64_t due_ns; /* of the next tick on uv_hrtime, or 0 */
  int64_t lag_ns;
  histogram lag;
  uv_timer_t alarm;
  uv_poll_t poll;
  bool readable;
} watch;

typedef struct report_floor {
  output_floor below;
  watch watch;
  repeats repeats;
} report_floor;

/* This floor's part of the runtime. */
static inline report_floor *report_floor_of(const runtime *rt) { return (report_floor *)rt; }

/* Sets up the state, which starts zeroed. */
static inline void report_floor_init(report_floor *self) { weir_list_init(&self->watch.events); }

#endif
