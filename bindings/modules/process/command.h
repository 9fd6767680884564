/* The driver's one object: a command, from before its start until it is closed. */
#ifndef PROCESS_COMMAND_H
#define PROCESS_COMMAND_H

#include "pipe_end.h"
#include "process_group.h"
#include "weir.h"

enum { MAX_STAGES = 64 };

/* A userdata. What libuv points at lies outside it. */
typedef struct command {
  process_group *group;    /* NULL once it is closed */
  pipe_end *pipes[3];      /* by the child's descriptor; NULL if there is none, or no longer */
  weir_op *op;             /* while its task waits */
  rlim_t descriptor_limit; /* of the children, or 0 for ours */
  size_t written;          /* of the pending input */
  bool asked;              /* for more input, which has not come yet */
  bool stderr_first;       /* which output is read next, so that neither starves */
  bool complete;           /* every stage and every output has ended by itself */
} command;

/* Has the waiting task go on, if what it waits for may have come. `data` is a command. */
void command_notify(void *data);

/* command:start(stages, directory, variables, stdin, stdout, stderr);
 * scripts/types/process_driver.lua describes it. `children` is the reaper that is to wait for the
 * processes. */
int command_start(lua_State *L, reaper *children);

#endif
