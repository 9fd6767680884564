/* The state of output/. base/runtime.h says how the floors share one pointer. */
#ifndef BINDINGS_OUTPUT_FLOOR_H
#define BINDINGS_OUTPUT_FLOOR_H

#include "bindings/console/standard.h"
#include "bindings/queue/floor.h"

enum {
  DRAFTS = QUEUE_VALUES_END, /* by the unique words in their names */
  OUTPUT_VALUES_END
};

/* The tasks that wait for the reader of one stream. */
typedef struct stream_waiters {
  weir_fiber *first; /* or NULL */
  uint64_t max;      /* the backlog at which it goes on */
  weir_list others;
} stream_waiters;

typedef struct backpressure {
  standard_user user;
  stream_waiters streams[2]; /* of stdout and stderr */
  bool has_failed;
} backpressure;

typedef struct output_floor {
  queue_floor below;
  backpressure backpressure;
  weir_list written_files; /* see file.h */
} output_floor;

/* This floor's part of the runtime. */
static inline output_floor *output_floor_of(const runtime *rt) { return (output_floor *)rt; }

/* Sets up the state, which starts zeroed. */
static inline void output_floor_init(output_floor *self) { weir_list_init(&self->written_files); }

#endif
