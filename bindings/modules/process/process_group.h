/* The processes of one command, in one process group: their start, their end and their stopping. */
#ifndef PROCESS_GROUP_H
#define PROCESS_GROUP_H

#include <uv.h>

#include "guardian.h"
#include "launch.h"

typedef struct process_group process_group;

/* Waits for the process groups of one loop. */
typedef struct reaper {
  uv_signal_t child_signal;
  guardian guardian;
  process_group *first;      /* of the groups that still have processes */
  process_group *foreground; /* the one that has our terminal */
} reaper;

typedef struct stage {
  pid_t pid; /* 0 once it has ended */
  int status;
} stage;

struct process_group {
  reaper *reaper; /* NULL unless the group has processes */
  process_group *next, *prev;
  pid_t id;
  guardian_entry entry;
  uv_timer_t timer;
  uint64_t kill_after_ms;
  bool stopping, wants_terminal;

  /* Called when a stage or the whole group has ended. NULL once the owner has let go. */
  void (*on_change)(void *owner);
  void *owner;

  int started, alive;
  stage stages[];
};

/* Begins to handle SIGCHLD on this loop. NULL if there is no memory. */
reaper *reaper_open(uv_loop_t *loop);

/* Kills the groups that are left, blocks until they have ended, and has the reaper freed. */
void reaper_close(reaper *self);

/* A group with room for that many stages, none of them started. NULL if there is no memory. */
process_group *process_group_new(uv_loop_t *loop, int stage_count, uint64_t kill_after_ms);

/* Starts the next stage. Returns 0 or an errno. */
int process_group_start(process_group *self, reaper *children, launch *next);

/* Whether the group has no process left, descendants included. */
static inline bool process_group_gone(const process_group *self) { return !self->reaper; }

/* Sends SIGTERM to the group now, and SIGKILL after `kill_after_ms`. Further calls do nothing. */
void process_group_stop(process_group *self);

/* Ends the owner's use of the group. What the command left running goes on until weir ends. */
void process_group_release(process_group *self);

#endif
