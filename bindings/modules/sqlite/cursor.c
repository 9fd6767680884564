#include "cursor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

enum { BATCH_BYTES = 256 * 1024, BATCH_NS = 20000000, CHECK_EVERY = 1000, CLOSE_TIMEOUT_MS = 100 };

/* sqlite3_interrupt alone would miss a statement that has not begun. */
static int on_progress(void *data) { return ((cursor *)data)->is_cancelled; }

void cursor_open(cursor *self) {
  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  self->status = sqlite3_open_v2(self->rest, &self->handle, flags, NULL);
  self->rest = "";
  if (self->status != SQLITE_OK) {
    int error = self->handle ? sqlite3_system_errno(self->handle) : 0;
    self->problem = error ? strerror(error) : NULL;
    return;
  }
  self->status = SQLITE_DONE;
  sqlite3_extended_result_codes(self->handle, true);
  sqlite3_progress_handler(self->handle, CHECK_EVERY, on_progress, self);
  lock_init(&self->lock, sqlite3_db_filename(self->handle, "main"));
}

static int note_wal(void *is_wal, int count, char **values, char **names) {
  (void)count;
  (void)names;
  *(bool *)is_wal = values[0] && strcmp(values[0], "wal") == 0;
  return 0;
}

/* In any other journal mode, the guard's lock would keep every writer out. */
static void guard_if_wal(cursor *self) {
  if (self->guard.database >= 0 || !self->lock.database_path[0]) return;
  char beside[PATH_MAX + sizeof "-shm"];
  snprintf(beside, sizeof beside, "%s-shm", self->lock.database_path);
  bool is_wal = false;
  if (access(beside, F_OK) == 0) {
    sqlite3_exec(self->handle, "PRAGMA main.journal_mode", note_wal, &is_wal, NULL);
  }
  if (is_wal) guard_take(&self->guard, self->lock.database_path);
}

static int bind_one(sqlite3_stmt *statement, int at, const parameter *value) {
  switch (value->type) {
    case SQLITE_INTEGER: return sqlite3_bind_int64(statement, at, value->integer);
    case SQLITE_FLOAT: return sqlite3_bind_double(statement, at, value->real);
    case SQLITE_BLOB:
      return sqlite3_bind_blob64(statement, at, value->bytes, value->length, SQLITE_STATIC);
    case SQLITE_TEXT:
      return sqlite3_bind_text64(statement, at, value->bytes, value->length, SQLITE_STATIC,
                                 SQLITE_UTF8);
    default: return SQLITE_OK;
  }
}

/* To SQLite, $2 is only a name, and its position is that of its first use. */
static int bind_all(cursor *self) {
  int status = SQLITE_OK;
  int count = sqlite3_bind_parameter_count(self->statement);
  for (int at = 1; at <= count && status == SQLITE_OK; at++) {
    const char *name = sqlite3_bind_parameter_name(self->statement, at);
    char *end = NULL;
    long number = name && name[0] == '$' ? strtol(name + 1, &end, 10) : 0;
    if (number < 1 || number > self->parameter_count || *end) {
      self->problem = "write parameters as $1, $2 and so on, and a cast as CAST($1 AS type)";
      return SQLITE_ERROR;
    }
    status = bind_one(self->statement, at, &self->parameters[number - 1]);
  }
  return status;
}

static int prepare_next(cursor *self) {
  cursor_reset(self);
  const char *rest = NULL;
  int status = sqlite3_prepare_v2(self->handle, self->rest, -1, &self->statement, &rest);
  if (status != SQLITE_OK) return status;
  self->rest = rest + strspn(rest, " \t\r\n;");
  /* No database leaves WAL mode while a guard is on it. */
  const char *text = self->statement ? sqlite3_sql(self->statement) : "";
  if (self->lock.held && sqlite3_strlike("%pragma%journal_mode%", text, 0) == 0) {
    guard_close(&self->guard);
  }
  return self->statement ? bind_all(self) : SQLITE_DONE;
}

/* Adds the size of its strings to `bytes`. False if there is no memory. */
static bool copy_row(cursor *self, int columns, size_t *bytes) {
  for (int column = 0; column < columns; column++) {
    sqlite3_value *cell = sqlite3_value_dup(sqlite3_column_value(self->statement, column));
    if (!cell) return false;
    self->cells[self->cell_count++] = cell;
    int type = sqlite3_value_type(cell);
    if (type == SQLITE_TEXT || type == SQLITE_BLOB) *bytes += (size_t)sqlite3_value_bytes(cell);
  }
  return true;
}

static int fill_batch(cursor *self) {
  uint64_t began_ns = uv_hrtime();
  for (size_t bytes = 0;;) {
    int status = sqlite3_step(self->statement);
    if (status != SQLITE_ROW) return status;
    int columns = sqlite3_column_count(self->statement);
    if (columns > MAX_BATCH_CELLS) return SQLITE_TOOBIG;
    if (!copy_row(self, columns, &bytes)) return SQLITE_NOMEM;
    bool is_full = bytes >= BATCH_BYTES || self->cell_count + columns > MAX_BATCH_CELLS;
    if (is_full || uv_hrtime() - began_ns >= BATCH_NS) return SQLITE_ROW;
  }
}

void cursor_step(cursor *self) {
  cursor_drop_cells(self);
  self->problem = NULL;
  self->status = self->statement && !self->is_done ? SQLITE_OK : prepare_next(self);
  if (self->status == SQLITE_OK) self->status = fill_batch(self);
  self->is_done = self->status == SQLITE_DONE;
  self->changed = sqlite3_changes(self->handle);
  if (self->is_done && !*self->rest) guard_if_wal(self);
}

void cursor_drop_cells(cursor *self) {
  while (self->cell_count > 0) sqlite3_value_free(self->cells[--self->cell_count]);
}

void cursor_reset(cursor *self) {
  cursor_drop_cells(self);
  /* Finalizing would commit a write whose RETURNING rows have not all been read. */
  if (sqlite3_stmt_busy(self->statement) && !sqlite3_stmt_readonly(self->statement)) {
    sqlite3_interrupt(self->handle);
    sqlite3_step(self->statement);
  }
  sqlite3_finalize(self->statement);
  self->statement = NULL;
  self->is_done = false;
}

/* Closing checkpoints the log, which needs the lock as a write does. */
void cursor_close(cursor *self) {
  cursor_reset(self);
  if (!self->handle) return;
  if (self->guard.database >= 0 && lock_take(&self->lock, CLOSE_TIMEOUT_MS) != 0) {
    sqlite3_db_config(self->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
  }
  if (self->lock.descriptor >= 0) lock_take(&self->lock, 0); /* its holder removes its file */
  guard_release(&self->guard);
  sqlite3_close(self->handle);
  guard_close(&self->guard);
  self->handle = NULL;
  lock_close(&self->lock);
}
