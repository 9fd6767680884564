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

/* The database is in WAL mode and has been read. Returns 0 or an errno. */
int guard_take(guard *self, const char *path);

/* Call the first before SQLite closes the database, and the second after that. */
void guard_release(const guard *self);
void guard_close(guard *self);

#endif
