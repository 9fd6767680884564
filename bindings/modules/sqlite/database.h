/* An SQLite file in one of weir's formats: checked before it is touched, and locked around writes.
 * Only the functions that take a Lua state need the Lua thread. */
#ifndef SQLITE_DATABASE_H
#define SQLITE_DATABASE_H

#include <lauxlib.h>
#include <sqlite3.h>
#include <stdint.h>

#include "guard.h"
#include "lock.h"
#include "weir.h"

enum { MAX_FORMATS = 8 };

/* See weir.DatabaseSettings. The strings belong to that table. */
typedef struct database_settings {
  const char *path, *what, *schema;
  const char *migrations[MAX_FORMATS]; /* by the format that they start from */
  lua_Integer application_id, version;
  bool create, exclusive, read_only, full_sync;
} database_settings;

typedef struct problem {
  int error; /* an errno, or 0 if the file's contents are at fault */
  char text[200];
} problem;

typedef struct database {
  database_settings settings;
  sqlite3 *handle;
  sqlite3_stmt *begin, *commit;
  side_lock lock;
  guard guard;
  uint64_t busy_since_ns;
  bool is_sound;   /* it has been checked, so closing it may write to it */
  problem problem; /* why a function here last returned false */
} database;

/* Takes the table at `index`, and keeps it as the first user value of the userdata on top. */
void database_init(database *self, lua_State *L, int index);

/* The checksum of a kept value. SQL has it as checksum(identity, value). */
int64_t database_checksum(const unsigned char *identity, const void *value, size_t length);

/* Opens and checks the file. It migrates one of an earlier format, unless that is opened for
 * reading only. False on a failure, which `problem` describes. */
bool database_open(database *self);

/* Closes the file and releases its locks. It is safe after a failed open, and a second time. */
void database_close(database *self);

/* Installs the handler that waits for SQLite's locks. The handler has the address of `self`, so
 * call this again if an open database has moved in memory. */
void database_watch_locks(database *self);

/* Takes the lock and begins a write. After a failure with EBUSY it may work later. */
bool database_begin(database *self);

/* Ends the write as database_roll_back does, but keeps it. False if nothing has been kept. */
bool database_commit(database *self);

/* Undoes the write, if one is open. Releases the lock, unless the file is opened exclusively. */
void database_roll_back(database *self);

/* Sets `problem` to this errno and text, and returns false. */
__attribute__((format(printf, 3, 4))) bool database_fail(database *self, int error,
                                                         const char *format, ...);

/* Sets `problem` to SQLite's last error, and returns false. */
bool database_blame_sqlite(database *self);

/* Raises kind `io` or `parse`: "cannot VERB 'path': ...". */
int database_raise(lua_State *L, const database *self, const problem *cause, const char *verb);

#endif
