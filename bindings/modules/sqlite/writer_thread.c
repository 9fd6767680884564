#include "writer_thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Starting a statement costs more than a row does. */
enum { ROWS_AT_ONCE = 8 };

static bool prepare(writer_thread *self, sqlite3_stmt **statement, const char *sql) {
  return sqlite3_prepare_v2(self->file.handle, sql, -1, statement, NULL) == SQLITE_OK ||
         database_blame_sqlite(&self->file);
}

static bool fail_for_memory(writer_thread *self) {
  return database_fail(&self->file, ENOMEM, "not enough memory");
}

static bool read_identities(writer_thread *self, row_index *index) {
  sqlite3_stmt *scan = NULL;
  if (!prepare(self, &scan, "SELECT id, identity FROM records")) return false;
  int status = 0;
  while ((status = sqlite3_step(scan)) == SQLITE_ROW) {
    int64_t row = sqlite3_column_int64(scan, 0);
    const unsigned char *identity = sqlite3_column_blob(scan, 1);
    if (row < 1 || row > UINT32_MAX || sqlite3_column_bytes(scan, 1) != IDENTITY_SIZE) {
      return database_fail(&self->file, 0, "it is damaged, at record %lld", (long long)row);
    }
    if (weir_work_cancelled()) return database_fail(&self->file, ECANCELED, "cancelled");
    if (!index_add(index, identity, (uint32_t)row)) return fail_for_memory(self);
  }
  return status == SQLITE_DONE || database_blame_sqlite(&self->file);
}

static bool prepare_all(writer_thread *self) {
  char sql[96 + ROWS_AT_ONCE * 12] =
      "INSERT INTO records (label, identity, value, checksum, record_id) VALUES (?,?,?,?,?)";
  if (!prepare(self, &self->insert_one, sql)) return false;
  size_t length = strlen(sql);
  for (int row = 1; row < ROWS_AT_ONCE; row++)
    length += (size_t)sprintf(sql + length, ",(?,?,?,?,?)");
  return prepare(self, &self->insert_many, sql) &&
         prepare(self, &self->select,
                 "SELECT value, checksum, (SELECT outer_id FROM held WHERE id = ?1), record_id "
                 "FROM records "
                 "WHERE id = ?1 AND identity = ?2") &&
         prepare(self, &self->hold, "INSERT OR REPLACE INTO held VALUES (?, ?)") &&
         prepare(self, &self->release, "DELETE FROM held WHERE id = ?") &&
         prepare(self, &self->drop, "UPDATE records SET identity = zeroblob(32) WHERE id = ?");
}

static bool run_statement(writer_thread *self, sqlite3_stmt *statement) {
  errno = 0;
  bool done = sqlite3_step(statement) == SQLITE_DONE || database_blame_sqlite(&self->file);
  sqlite3_reset(statement);
  return done;
}

static bool run_for_row(writer_thread *self, sqlite3_stmt *statement, uint32_t row) {
  sqlite3_bind_int64(statement, 1, row);
  return run_statement(self, statement);
}

/* Either one or ROWS_AT_ONCE. Their ids count up from the largest that there is. */
static bool keep(writer_thread *self, request **asked, int count) {
  sqlite3_stmt *insert = count == 1 ? self->insert_one : self->insert_many;
  for (int i = 0; i < count; i++) {
    const request *each = asked[i];
    sqlite3_bind_text64(insert, 5 * i + 1, each->label, each->label_length, SQLITE_STATIC,
                        SQLITE_UTF8);
    sqlite3_bind_blob(insert, 5 * i + 2, each->identity, IDENTITY_SIZE, SQLITE_STATIC);
    sqlite3_bind_blob64(insert, 5 * i + 3, each->value, each->length, SQLITE_STATIC);
    sqlite3_bind_int64(insert, 5 * i + 4,
                       database_checksum(each->identity, each->value, each->length));
    sqlite3_bind_int64(insert, 5 * i + 5, each->record_id);
  }
  if (!run_statement(self, insert)) return false;
  int64_t last = sqlite3_last_insert_rowid(self->file.handle);
  if (last > UINT32_MAX) return database_fail(&self->file, EFBIG, "it holds 2^32 records");
  for (int i = 0; i < count; i++) {
    asked[i]->rows[0] = (uint32_t)(last - count + 1 + i);
    if (!asked[i]->is_held) continue;
    sqlite3_bind_int64(self->hold, 2, asked[i]->outer_id);
    if (!run_for_row(self, self->hold, asked[i]->rows[0])) return false;
  }
  return true;
}

static bool keep_all(writer_thread *self, request *batch) {
  request *gathered[ROWS_AT_ONCE];
  int count = 0;
  for (request *each = batch; each; each = each->next) {
    if (each->kind == REQUEST_KEEP) gathered[count++] = each;
    if (count < ROWS_AT_ONCE) continue;
    if (!keep(self, gathered, count)) return false;
    count = 0;
  }
  for (int i = 0; i < count; i++) {
    if (!keep(self, &gathered[i], 1)) return false;
  }
  return true;
}

static bool release(writer_thread *self, const request *asked) {
  const uint32_t *rows = asked->value;
  for (size_t i = 0; i < asked->length; i++) {
    if (!run_for_row(self, self->release, rows[i])) return false;
  }
  return true;
}

/* Each text is prepared once. There are only a few. */
static bool execute(writer_thread *self, const request *asked) {
  sqlite3_stmt *statement = NULL;
  do {
    statement = sqlite3_next_stmt(self->file.handle, statement);
  } while (statement && strcmp(sqlite3_sql(statement), asked->label) != 0);
  if (!statement && !prepare(self, &statement, asked->label)) return false;
  const parameter *each = asked->value;
  for (int position = 1; (size_t)position <= asked->length; position++, each++) {
    if (each->type == SQLITE_INTEGER) {
      sqlite3_bind_int64(statement, position, each->integer);
    } else if (each->type == SQLITE_FLOAT) {
      sqlite3_bind_double(statement, position, each->number);
    } else {
      sqlite3_bind_text64(statement, position, each->text, each->length, SQLITE_STATIC,
                          SQLITE_UTF8);
    }
  }
  return run_statement(self, statement);
}

static bool write_all(writer_thread *self, request *batch) {
  for (const request *each = batch; each; each = each->next) {
    if (each->kind == REQUEST_RELEASE && !release(self, each)) return false;
    if (each->kind == REQUEST_STATEMENT && !execute(self, each)) return false;
  }
  return keep_all(self, batch);
}

static bool load_row(writer_thread *self, request *asked, uint32_t row) {
  sqlite3_stmt *select = self->select;
  sqlite3_bind_int64(select, 1, row);
  sqlite3_bind_blob(select, 2, asked->identity, IDENTITY_SIZE, SQLITE_STATIC);
  int status = sqlite3_step(select);
  if (status != SQLITE_ROW) return status == SQLITE_DONE || database_blame_sqlite(&self->file);
  const void *bytes = sqlite3_column_blob(select, 0);
  asked->length = bytes ? (size_t)sqlite3_column_bytes(select, 0) : 0;
  if (sqlite3_column_int64(select, 1) != database_checksum(asked->identity, bytes, asked->length)) {
    asked->was_damaged = true;
    sqlite3_reset(select);
    /* Deleting it now would free its id, which the index still has. The next run does that. */
    sqlite3_bind_int64(self->hold, 2, 0);
    return run_for_row(self, self->drop, row) && run_for_row(self, self->hold, row);
  }
  asked->is_held = sqlite3_column_type(select, 2) != SQLITE_NULL;
  asked->outer_id = sqlite3_column_int64(select, 2);
  asked->record_id = sqlite3_column_int64(select, 3);
  asked->value = malloc(asked->length + 1);
  if (!asked->value) return fail_for_memory(self);
  if (bytes) memcpy(asked->value, bytes, asked->length);
  return true;
}

static bool load(writer_thread *self, request *asked) {
  bool read = true;
  for (int i = 0; read && !asked->value && i < MAX_CANDIDATES && asked->rows[i]; i++) {
    read = load_row(self, asked, asked->rows[i]);
    sqlite3_reset(self->select);
  }
  return read;
}

static void note_failure(writer_thread *self, request *failed) {
  if (!self->has_failed) self->failure = self->file.problem;
  self->has_failed = failed->failed = true;
}

/* Loads go inside the transaction too, where they need no locks of their own. */
static void serve(writer_thread *self, request *batch) {
  bool writing = database_begin(&self->file);
  for (request *each = batch; each; each = each->next) {
    if (each->kind != REQUEST_LOAD || load(self, each)) continue;
    note_failure(self, each);
    writing = false; /* SQLite may have ended the transaction */
  }
  /* What comes after a failure may rest on what was lost in it. */
  writing = writing && !self->has_failed && write_all(self, batch) && database_commit(&self->file);
  if (!writing) database_roll_back(&self->file);
  for (request *next = batch, *each; (each = next);) {
    next = each->next;
    if (each->kind != REQUEST_LOAD && !writing) note_failure(self, each);
    if (each->op) {
      weir_op_finish(each->op);
    } else {
      free(each);
    }
  }
}

static void *run(void *data) {
  writer_thread *self = data;
  for (;;) {
    pthread_mutex_lock(&self->lock);
    while (!self->first && !self->stopping) pthread_cond_wait(&self->has_work, &self->lock);
    request *batch = self->first;
    self->first = NULL;
    self->end = &self->first;
    pthread_mutex_unlock(&self->lock);
    if (!batch) return NULL;
    serve(self, batch);
  }
}

bool writer_thread_start(writer_thread *self, row_index *index) {
  self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  self->has_work = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  self->end = &self->first;
  bool ready = read_identities(self, index) && prepare_all(self);
  self->started = ready && (pthread_create(&self->thread, NULL, run, self) == 0 ||
                            database_fail(&self->file, EAGAIN, "cannot start a thread"));
  if (!self->started) database_close(&self->file);
  return self->started;
}

void writer_thread_submit(writer_thread *self, request *asked) {
  pthread_mutex_lock(&self->lock);
  bool was_idle = !self->first;
  *self->end = asked;
  self->end = &asked->next;
  pthread_mutex_unlock(&self->lock);
  if (was_idle) pthread_cond_signal(&self->has_work);
}

void writer_thread_stop(writer_thread *self) {
  if (!self->started) {
    database_close(&self->file);
    return;
  }
  pthread_mutex_lock(&self->lock);
  self->stopping = true;
  pthread_mutex_unlock(&self->lock);
  pthread_cond_signal(&self->has_work);
  pthread_join(self->thread, NULL);
  self->started = false;
  database_close(&self->file);
}
