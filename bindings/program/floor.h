/* The state of program/. base/runtime.h says how the floors share one pointer. */
#ifndef BINDINGS_PROGRAM_FLOOR_H
#define BINDINGS_PROGRAM_FLOOR_H

#include "bindings/report/floor.h"

typedef struct program_floor {
  report_floor below;
  int64_t exiting_id; /* of the task that has ended the run with os.exit, or 0 */
  bool warnings_on, warning_open;
  uint64_t random_state;
} program_floor;

/* This floor's part of the runtime. */
static inline program_floor *program_floor_of(const runtime *rt) { return (program_floor *)rt; }

#endif
