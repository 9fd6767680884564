/* The state of task/. base/runtime.h says how the floors share one pointer. */
#ifndef BINDINGS_TASK_FLOOR_H
#define BINDINGS_TASK_FLOOR_H

#include "bindings/wait/floor.h"

enum { TASK_METATABLE = BASE_VALUES_END, CHAIN_METATABLE, MEMORY_FAILURE, TASK_VALUES_END };

enum { JOB_OPTION_COUNT = 13 };

/* Calls to the floors above, which install them. */
typedef struct task_hooks {
  /* Pops an error and its traceback, and reports a failure that nobody has seen. Must not raise. */
  void (*print_failure)(lua_State *L, const char *title, uint32_t attempts);
} task_hooks;

typedef struct task_floor {
  wait_floor below;
  const void *job_option_names[JOB_OPTION_COUNT]; /* interned, so that pointers compare */
  const void *commands[2]; /* weir.run and weir.capture, once loaded; see names.h */

  /* See unseen.h. */
  weir_list unprinted; /* unseen failures, oldest first */
  size_t unprinted_count;
  weir_timer print_timer;
  int64_t unseen; /* printed or not; any gives the run status 1 */
  bool main_failed;

  task_hooks hooks;
} task_floor;

/* This floor's part of the runtime. */
static inline task_floor *task_floor_of(const runtime *rt) { return (task_floor *)rt; }

/* Sets up the state, which starts zeroed. */
static inline void task_floor_init(task_floor *self) { weir_list_init(&self->unprinted); }

#endif
