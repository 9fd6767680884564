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
  int lifeline, group_file; /* descriptors */
  bool *taken;              /* by line of the file of groups */
  size_t lines;
} guardian;

/* A line of the file of groups. */
typedef struct guardian_entry {
  guardian *guardian; /* NULL while it has none */
  size_t line;
} guardian_entry;

/* Starts the guardian if need be, and sets a line aside. Returns 0 or an errno. */
int guardian_reserve(guardian *self, guardian_entry *entry);

/* Writes the group's id in the entry's line. It is safe between vfork and exec, as a
 * `launch.announce` must be. */
void guardian_announce(void *entry, pid_t group);

/* Blanks the entry's line and frees it for reuse. Does nothing if the entry has no line. */
void guardian_release(guardian_entry *entry);

/* Ends the shell without its killing anything. Does nothing if it has not been started. */
void guardian_stop(guardian *self);

#endif
