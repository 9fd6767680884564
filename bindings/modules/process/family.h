/* The processes of one command, in one process group: their start, their end and their stopping. */
#ifndef PROCESS_FAMILY_H
#define PROCESS_FAMILY_H

#include <uv.h>

#include "guardian.h"
#include "launch.h"

typedef struct family family;

/* All families of one loop. */
typedef struct nursery {
  uv_signal_t child_signal;
  guardian guardian;
  family *first;  /* of those whose group still has processes */
  family *tenant; /* the one that has our terminal */
} nursery;

typedef struct stage {
  pid_t pid; /* 0 once it has ended */
  int status;
} stage;

struct family {
  nursery *nursery; /* NULL unless its group has processes */
  family *next, *prev;
  pid_t group;
  ward ward;
  uv_timer_t timer;
  uint64_t kill_after_ms;
  bool stopping, wants_terminal;

  /* Called when a stage or the whole group has ended. NULL once the owner has let go. */
  void (*on_change)(void *owner);
  void *owner;

  int started, alive;
  stage stages[];
};

/* NULL if there is no memory. Closing kills the groups that are left. */
nursery *nursery_open(uv_loop_t *loop);
void nursery_close(nursery *self);

/* NULL if there is no memory. */
family *family_new(uv_loop_t *loop, int stage_count, uint64_t kill_after_ms);

/* Starts the next stage. Returns 0 or an errno. */
int family_start(family *self, nursery *home, launch *next);

/* Whether nothing is left of it, descendants in its group included. */
static inline bool family_gone(const family *self) { return !self->nursery; }

/* SIGTERM to the group now, SIGKILL later. Once is enough. */
void family_stop(family *self);

/* The owner lets go. What the command left running goes on until weir ends. */
void family_release(family *self);

#endif
