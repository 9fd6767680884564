/* The state of queue/. base/runtime.h says how the floors share one pointer. */
#ifndef BINDINGS_QUEUE_FLOOR_H
#define BINDINGS_QUEUE_FLOOR_H

#include "bindings/base/runner.h"
#include "bindings/record/floor.h"
#include "engine/group.h"

enum {
  QUEUE_METATABLE = RECORD_VALUES_END,
  FINALIZED_QUEUE_METATABLE,
  DEFAULT_QUEUE,
  QUEUE_VALUES_END
};

/* Calls to the floors above, which install them. They are made only while the loop is watched. */
typedef struct queue_hooks {
  /* The script has made a queue, which is on top of the stack. */
  void (*queue_created)(lua_State *L);
  /* A task is about to be made. Lua may run here, but the hook must not raise. */
  void (*before_push)(runtime *rt);
} queue_hooks;

typedef struct queue_floor {
  record_floor below;
  int64_t queue_count;       /* ever made */
  const void *last_retained; /* a queue that is still retained, and so needs no check; or NULL */
  size_t adopting_groups;    /* that are open */
  lua_CFunction catchers[2]; /* pcall and xpcall; see drain.c */
  queue_hooks hooks;
} queue_floor;

/* This floor's part of the runtime. */
static inline queue_floor *queue_floor_of(const runtime *rt) { return (queue_floor *)rt; }

/* The innermost group that adopts what the running task starts, or NULL. */
static inline weir_group *group_current_adopter(const runtime *rt) {
  return queue_floor_of(rt)->adopting_groups > 0 && rt->current
             ? weir_task_adopter(rt->current->fiber.task)
             : NULL;
}

#endif
