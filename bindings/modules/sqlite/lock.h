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

/* `database_path` must last as long as the lock is taken and released. */
void lock_init(side_lock *self, const char *database_path);

/* Returns 0, EBUSY if another still has it after `patience_ms`, or another errno. */
int lock_take(side_lock *self, int patience_ms);
void lock_release(side_lock *self);

/* Notes this process as the holder; gives the one noted, or 0. */
void lock_sign(const side_lock *self);
long lock_holder(const side_lock *self);

/* Also removes the file, if the lock is held. */
void lock_close(side_lock *self);

#endif
