/* Arguments and results may be secrets, so a new database is for its owner alone. */
#ifndef SQLITE_PRIVATE_FILE_H
#define SQLITE_PRIVATE_FILE_H

/* Makes an empty file of mode 0600, unless there is a file already. SQLite gives its -wal and -shm
 * files the same mode. A failure is left for SQLite to meet and report when it opens the path. */
void private_file_create(const char *path);

#endif
