/* A script's own database, and the statement that runs on it. Unlike database.h it accepts any
 * SQLite file. Nothing here uses Lua, and the calls block, so session.c gives it a thread. */
#ifndef SQLITE_CURSOR_H
#define SQLITE_CURSOR_H

#include <sqlite3.h>
#include <stdatomic.h>
#include <stddef.h>

#include "guard.h"
#include "lock.h"

enum { MAX_BATCH_CELLS = 4096 }; /* more than the columns that SQLite allows by default */

/* The bytes belong to whoever has set it. */
typedef struct parameter {
  int type; /* SQLITE_NULL and its kin */
  sqlite3_int64 integer;
  double real;
  const char *bytes;
  size_t length;
} parameter;

typedef struct cursor {
  sqlite3 *handle;
  side_lock lock;
  guard guard;
  atomic_bool is_cancelled;

  /* What to run. */
  const char *rest; /* of the text */
  const parameter *parameters;
  int parameter_count;

  /* What the last call has found. */
  int status;          /* SQLITE_ROW if more may come, SQLITE_DONE, or an extended error code */
  const char *problem; /* if it is not SQLite's own */
  sqlite3_stmt *statement;
  bool is_done; /* the statement has ended, and is kept for its columns' names */
  int changed, cell_count;
  sqlite3_value *cells[MAX_BATCH_CELLS];
} cursor;

/* Opens the file whose path is in `rest`, and makes it if there is none. */
void cursor_open(cursor *self);

/* Gets a batch of rows, from the next statement if the last has ended. It never waits for a lock:
 * after SQLITE_BUSY, call it again. */
void cursor_step(cursor *self);

/* Frees the batch. */
void cursor_drop_cells(cursor *self);

/* Ends the statement. One that writes and has not ended is undone. */
void cursor_reset(cursor *self);

/* Rolls back, and closes the file. It is safe after a failed open, and a second time. */
void cursor_close(cursor *self);

#endif
