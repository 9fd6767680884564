/* An SQLite file in one of weir's formats: checked before it is touched, and locked around writes.
 * Only the functions that take a Lua state need the Lua thread. */
#ifndef SQLITE_DATABASE_H
#define SQLITE_DATABASE_H

#include <lauxlib.h>
#include <sqlite3.h>
#include <stdint.h>

#include "lock.h"
#include "weir.h"
#include "guard.h"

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

/* Of a kept value. SQL has it as checksum(identity, value). */
int64_t database_checksum(const unsigned char *identity, const void *value, size_t length);

/* Migrates a file of an earlier format, unless it is opened for reading only. */
bool database_open(database *self);
void database_close(database *self);

/* Call it again if an open database has moved in memory. */
void database_watch_locks(database *self);

/* Begins a write. EBUSY means that it may work later. Nothing is kept if ending it fails. */
bool database_begin(database *self);
bool database_commit(database *self);
void database_roll_back(database *self);

/* Both note the problem, and return false. The second takes SQLite's last error. */
__attribute__((format(printf, 3, 4))) bool database_fail(database *self, int error,
                                                         const char *format, ...);
bool database_blame_sqlite(database *self);

/* Raises kind `io` or `parse`: "cannot VERB 'path': ...". */
int database_raise(lua_State *L, const database *self, const problem *cause, const char *verb);

#endif
