/* Starts one program, in a time that does not depend on the size of this process. */
#ifndef PROCESS_LAUNCH_H
#define PROCESS_LAUNCH_H

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

enum { LAUNCH_INHERIT = -1 };

typedef struct launch {
  const char *const *argv;
  const char *const *environment; /* its PATH is searched */
  const char *directory;          /* or NULL */
  int stdio[3];                   /* descriptors from 3 on, or LAUNCH_INHERIT */
  pid_t group;                    /* to join, or 0 for a new one */
  rlim_t descriptors;             /* its soft limit on them, or 0 for ours */

  /* Optional. Runs in the child, which shares our memory, just after it has its group. */
  void (*announce)(void *data, pid_t pid);
  void *data;

  volatile int error;          /* on failure: errno */
  volatile bool bad_directory; /* and whether the directory was its cause */
} launch;

/* Returns once the program runs, with the child's id; or -1 with no child left behind. */
pid_t launch_start(launch *self);

#endif
