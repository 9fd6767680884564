/* A lock between weir's processes, on a file beside the database. It cannot be on the database
 * itself: closing a second descriptor of that would drop SQLite's own locks. */
#ifndef SQLITE_LOCK_H
#define SQLITE_LOCK_H

#include <limits.h>
#include <stdbool.h>

typedef struct side_lock {
  int descriptor; /* or -1 */
  bool held;
  const char *database_path;
  char path[PATH_MAX];
} side_lock;

/* Opens nothing yet. `database_path` must last as long as the lock is taken and released. */
void lock_init(side_lock *self, const char *database_path);

/* Blocks until it has the lock. Returns 0, EBUSY if another still has it after `timeout_ms`, or
 * another errno. */
int lock_take(side_lock *self, int timeout_ms);

/* Does nothing if the lock is not held. */
void lock_release(side_lock *self);

/* Writes this process's id in the file, for the messages of those that find it locked. */
void lock_sign(const side_lock *self);

/* The process id that lock_sign has written, or 0. */
long lock_holder(const side_lock *self);

/* Closes the lock's file, and removes it if the lock is held. */
void lock_close(side_lock *self);

#endif
