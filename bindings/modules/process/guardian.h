/* Kills our children's process groups if we die without doing so, as under SIGKILL.
 *
 * The guardian is a shell that sleeps on a pipe which only we hold open. When that closes, it
 * reads a file with a line for each group. So it costs a child two writes, and no wake-up. */
#ifndef PROCESS_GUARDIAN_H
#define PROCESS_GUARDIAN_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A zeroed guardian has not been started. */
typedef struct guardian {
  pid_t pid;
  int lifeline, roster; /* descriptors */
  bool *taken;          /* by line of the roster */
  size_t lines;
} guardian;

/* A line of the roster. */
typedef struct ward {
  guardian *guardian; /* NULL while it has none */
  size_t line;
} ward;

/* Starts the guardian if need be, and sets a line aside. Returns 0 or an errno. */
int guardian_admit(guardian *self, ward *admitted);

/* Fills in the line; fits `launch.announce`. */
void guardian_announce(void *admitted, pid_t group);

/* Does nothing if it has no line. */
void guardian_discharge(ward *admitted);

void guardian_dismiss(guardian *self);

#endif
