/* Keeps other processes from taking an open database for an abandoned one.
 *
 * SQLite shows that it has a file open by POSIX locks, and a process loses those when it closes any
 * descriptor of that file, as a script does that copies or hashes its folder. The next process to
 * close the database would then delete the log. These locks belong to descriptors of their own. */
#ifndef SQLITE_GUARD_H
#define SQLITE_GUARD_H

typedef struct guard {
  int database, shared_memory; /* descriptors, or -1 */
} guard;

#define GUARD_NONE ((guard){-1, -1})

/* Takes the locks, once the database is in WAL mode and has been read. Returns 0 or an errno. */
int guard_take(guard *self, const char *path);

/* Gives up the locks. Call it before SQLite closes the database. */
void guard_release(const guard *self);

/* Closes the descriptors. Call it after SQLite has closed the database, or SQLite would lose its
 * own locks. */
void guard_close(guard *self);

#endif
