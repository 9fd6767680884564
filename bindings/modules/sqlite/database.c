#include "database.h"

#include <sodium.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "../common/error_code.h"
#include "private_file.h"

/* A process that has just been killed needs a moment to let go. */
enum { OWNER_TIMEOUT_MS = 300, OPEN_TIMEOUT_MS = 3000, WRITE_TIMEOUT_MS = 100 };

/* Of SQLite's file header. */
enum { HEADER_SIZE = 100, PAGE_SIZE_AT = 16, PAGES_AT = 28, VERSION_AT = 60, APPLICATION_AT = 68 };

/* The table keeps the value alive. */
static int peek(lua_State *L, int table, const char *name) {
  lua_getfield(L, table, name);
  return -1;
}

void database_init(database *self, lua_State *L, int index) {
  int top = lua_gettop(L);
  database_settings *settings = &self->settings;
  *self = (database){.lock.descriptor = -1, .guard = GUARD_NONE};
  settings->path = lua_tostring(L, peek(L, index, "path"));
  settings->what = lua_tostring(L, peek(L, index, "what"));
  settings->schema = lua_tostring(L, peek(L, index, "schema"));
  settings->application_id = lua_tointeger(L, peek(L, index, "application_id"));
  settings->version = lua_tointeger(L, peek(L, index, "version"));
  settings->create = lua_toboolean(L, peek(L, index, "create"));
  settings->exclusive = lua_toboolean(L, peek(L, index, "exclusive"));
  settings->read_only = lua_toboolean(L, peek(L, index, "read_only"));
  settings->full_sync = lua_toboolean(L, peek(L, index, "full_sync"));
  lua_settop(L, top);
  if (lua_getfield(L, index, "migrations") == LUA_TTABLE) {
    for (int from = 1; from < MAX_FORMATS; from++, lua_pop(L, 1)) {
      lua_rawgeti(L, -1, from);
      settings->migrations[from] = lua_tostring(L, -1);
    }
  }
  lua_settop(L, top);
  lua_pushvalue(L, index);
  lua_setiuservalue(L, top, 1);
}

bool database_fail(database *self, int error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  self->problem.error = error;
  vsnprintf(self->problem.text, sizeof self->problem.text, format, arguments);
  va_end(arguments);
  return false;
}

static bool blame_system(database *self, int error) {
  return database_fail(self, error, "%s", strerror(error));
}

bool database_blame_sqlite(database *self) {
  int latest = errno; /* SQLite does not note that of a failed commit */
  int error = sqlite3_system_errno(self->handle);
  const char *text = sqlite3_errmsg(self->handle);
  switch (sqlite3_errcode(self->handle)) {
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL: return database_fail(self, EBUSY, "it is locked by another program");
    case SQLITE_READONLY: return database_fail(self, EACCES, "it or its directory is read-only");
    case SQLITE_FULL: return database_fail(self, ENOSPC, "the disk is full");
    case SQLITE_NOMEM: return blame_system(self, ENOMEM);
    case SQLITE_TOOBIG: return blame_system(self, E2BIG);
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
      if (latest == ENOSPC || latest == EDQUOT || latest == EFBIG) error = latest;
      if (error == ENOSPC) return database_fail(self, error, "the disk is full");
      return error ? blame_system(self, error) : database_fail(self, EIO, "%s", text);
    default: return database_fail(self, 0, "it is damaged or truncated (%s)", text);
  }
}

int database_raise(lua_State *L, const database *self, const problem *cause, const char *verb) {
  const char *path = self->settings.path;
  weir_push_error(L, cause->error ? "io" : "parse", "cannot %s '%s': %s", verb, path, cause->text);
  lua_pushstring(L, path);
  lua_setfield(L, -2, "path");
  if (cause->error) {
    push_error_code(L, cause->error);
    lua_pop(L, 1);
    lua_setfield(L, -2, "code");
  }
  return lua_error(L);
}

static bool execute(database *self, const char *sql) {
  errno = 0;
  return sqlite3_exec(self->handle, sql, NULL, NULL, NULL) == SQLITE_OK ||
         database_blame_sqlite(self);
}

/* SQLite's own handler counts its sleeps, which weir's interrupt timer cuts short. */
static int on_busy(void *data, int count) {
  database *self = data;
  if (count == 0) self->busy_since_ns = uv_hrtime();
  uv_sleep(1);
  bool may_try_later = self->is_sound && !self->settings.exclusive;
  uint64_t timeout_ms = may_try_later ? WRITE_TIMEOUT_MS : OPEN_TIMEOUT_MS;
  return (uv_hrtime() - self->busy_since_ns) / 1000000 < timeout_ms;
}

void database_watch_locks(database *self) { sqlite3_busy_handler(self->handle, on_busy, self); }

/* SipHash, with the beginning of the identity as its key. */
int64_t database_checksum(const unsigned char *identity, const void *value, size_t length) {
  unsigned char hash[crypto_shorthash_siphash24_BYTES];
  crypto_shorthash_siphash24(hash, length ? value : "", length, identity);
  uint64_t sum = 0;
  for (size_t i = sizeof hash; i-- > 0;) sum = sum << 8 | hash[i];
  return (int64_t)sum;
}

static void checksum_in_sql(sqlite3_context *call, int count, sqlite3_value **arguments) {
  (void)count;
  const unsigned char *identity = sqlite3_value_blob(arguments[0]);
  const void *value = sqlite3_value_blob(arguments[1]);
  size_t length = (size_t)sqlite3_value_bytes(arguments[1]);
  bool has_key = (size_t)sqlite3_value_bytes(arguments[0]) >= crypto_shorthash_siphash24_KEYBYTES;
  sqlite3_result_int64(call, has_key ? database_checksum(identity, value, length) : 0);
}

static bool open_handle(database *self) {
  const database_settings *settings = &self->settings;
  /* SQLite would take ":memory:" and "file:..." for something else. */
  char *path = sqlite3_mprintf("%s%s", settings->path[0] == '/' ? "" : "./", settings->path);
  if (!path) return blame_system(self, ENOMEM);
  if (settings->create) private_file_create(path);
  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
  int status =
      sqlite3_open_v2(path, &self->handle, flags | settings->create * SQLITE_OPEN_CREATE, NULL);
  sqlite3_free(path);
  if (status != SQLITE_OK) return database_blame_sqlite(self);
  sqlite3_db_config(self->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
  /* The file's schema gets to run nothing. */
  sqlite3_db_config(self->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
  sqlite3_db_config(self->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
  sqlite3_db_config(self->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
  sqlite3_create_function(self->handle, "checksum", 2, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL,
                          checksum_in_sql, NULL, NULL);
  database_watch_locks(self);
  lock_init(&self->lock, sqlite3_db_filename(self->handle, "main"));
  return true;
}

/* Through SQLite's descriptor, but with no SQL, which would already recover or lock a foreign
 * file. Returns the file's size. */
static int64_t read_header(const database *self, unsigned char header[HEADER_SIZE]) {
  sqlite3_file *file = NULL;
  sqlite3_int64 size = 0;
  sqlite3_file_control(self->handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
  file->pMethods->xFileSize(file, &size);
  file->pMethods->xRead(file, header, HEADER_SIZE, 0);
  return size;
}

static int64_t big_endian(const unsigned char *at, int length) {
  int64_t value = 0;
  while (length-- > 0) value = value << 8 | *at++;
  return value;
}

static bool check_format(database *self, int64_t application_id, int64_t version) {
  const database_settings *settings = &self->settings;
  if (application_id != settings->application_id || version < 1) {
    return database_fail(self, 0, "it is a database, but not %s of weir's", settings->what);
  }
  if (version <= settings->version) return true;
  return database_fail(self, 0,
                       "it is from a newer weir: its format is %lld, and this one reads %lld",
                       (long long)version, settings->version);
}

static bool has_contents(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && status.st_size > 0;
}

static bool check_header(database *self) {
  static const char magic[] = "SQLite format 3";
  unsigned char header[HEADER_SIZE] = {0};
  bool is_empty = !has_contents(self->settings.path); /* to SQLite, so is a file of one byte */
  if (is_empty && self->settings.create) return true;
  int64_t size = read_header(self, header);
  if (memcmp(header, magic, sizeof magic) != 0) {
    return database_fail(self, 0, "it is not %s of weir's", self->settings.what);
  }
  if (size < HEADER_SIZE) return database_fail(self, 0, "it is truncated");
  return check_format(self, big_endian(header + APPLICATION_AT, 4),
                      big_endian(header + VERSION_AT, 4));
}

/* SQLite itself reads a cut last page as zeros. After a crash, the pages may be in a log. */
static bool check_length(database *self) {
  const char *name = sqlite3_db_filename(self->handle, "main");
  if (has_contents(sqlite3_filename_wal(name)) || has_contents(sqlite3_filename_journal(name))) {
    return true;
  }
  unsigned char header[HEADER_SIZE] = {0};
  long long size = read_header(self, header);
  long long whole = big_endian(header + PAGE_SIZE_AT, 2) * big_endian(header + PAGES_AT, 4);
  return size >= whole ||
         database_fail(self, 0, "it is truncated: %lld of its %lld bytes are left", size, whole);
}

static bool take_lock(database *self, int timeout_ms) {
  int error = lock_take(&self->lock, timeout_ms);
  if (error != EBUSY) {
    return !error ||
           database_fail(self, error, "cannot make a lock file beside it: %s", strerror(error));
  }
  long holder = self->settings.exclusive ? lock_holder(&self->lock) : 0;
  if (holder) return database_fail(self, EBUSY, "it is in use by process %ld", holder);
  return database_fail(self, EBUSY, "it is locked by another process");
}

/* The marks go in before the switch to WAL, so that the file's own header always has them. */
static bool create(database *self) {
  const database_settings *settings = &self->settings;
  char marks[100];
  snprintf(marks, sizeof marks, "BEGIN; PRAGMA application_id = %lld; PRAGMA user_version = %lld",
           settings->application_id, settings->version);
  return execute(self, marks) && execute(self, settings->schema) && execute(self, "COMMIT");
}

/* All steps are one transaction, so a failure or a kill leaves the file in its old format. */
static bool migrate(database *self, int64_t from) {
  const database_settings *settings = &self->settings;
  if (from == settings->version || settings->read_only) return true;
  bool done = execute(self, "BEGIN IMMEDIATE");
  while (done && from < settings->version) done = execute(self, settings->migrations[from++]);
  char mark[60];
  snprintf(mark, sizeof mark, "PRAGMA user_version = %lld; COMMIT", settings->version);
  return done && execute(self, mark);
}

/* The header may be out of date: a log can hold a newer one, or undo a creation. */
static bool check_or_create(database *self) {
  sqlite3_stmt *query = NULL;
  sqlite3_prepare_v2(self->handle,
                     "SELECT * FROM pragma_page_count, pragma_application_id, pragma_user_version",
                     -1, &query, NULL);
  bool answered = (query && sqlite3_step(query) == SQLITE_ROW) || database_blame_sqlite(self);
  int64_t facts[3] = {0};
  for (int i = 0; answered && i < 3; i++) facts[i] = sqlite3_column_int64(query, i);
  sqlite3_finalize(query);
  if (!answered) return false;
  if (facts[0] == 0 && self->settings.create) return create(self);
  return check_format(self, facts[1], facts[2]) && migrate(self, facts[2]);
}

static bool open_for_writing(database *self) {
  const database_settings *settings = &self->settings;
  if (sqlite3_db_readonly(self->handle, "main"))
    return database_fail(self, EACCES, "it is read-only");
  if (!take_lock(self, settings->exclusive ? OWNER_TIMEOUT_MS : OPEN_TIMEOUT_MS)) return false;
  if (settings->exclusive) lock_sign(&self->lock);
  if (!check_length(self) || !check_or_create(self)) return false;
  const char *sync =
      settings->full_sync ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL";
  if (!execute(self, sync) ||
      !execute(self,
               "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 4096;"
               "PRAGMA journal_size_limit = 33554432; BEGIN IMMEDIATE; COMMIT")) {
    return false;
  }
  int error = guard_take(&self->guard, sqlite3_db_filename(self->handle, "main"));
  if (error) return blame_system(self, error);
  self->is_sound = true;
  if (!settings->exclusive) lock_release(&self->lock);
  return true;
}

bool database_open(database *self) {
  bool opened = open_handle(self) && check_header(self);
  if (opened && self->settings.read_only) {
    opened = self->is_sound = check_length(self) && check_or_create(self);
  } else if (opened) {
    opened = open_for_writing(self);
  }
  if (!opened) database_close(self);
  return opened;
}

/* The lock is held through every commit and checkpoint. Without it, SQLite up to 3.51.2 can corrupt
 * a file that one connection writes while another checkpoints it. */
void database_close(database *self) {
  if (!self->handle) return;
  if (self->is_sound &&
      lock_take(&self->lock, self->settings.read_only ? 0 : WRITE_TIMEOUT_MS) == 0) {
    sqlite3_db_config(self->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
  }
  for (sqlite3_stmt *each; (each = sqlite3_next_stmt(self->handle, NULL));) sqlite3_finalize(each);
  guard_release(&self->guard);
  sqlite3_close(self->handle);
  guard_close(&self->guard);
  self->handle = NULL;
  lock_close(&self->lock);
}

static bool execute_prepared(database *self, sqlite3_stmt **statement, const char *sql) {
  if (!*statement) sqlite3_prepare_v2(self->handle, sql, -1, statement, NULL);
  errno = 0;
  bool done =
      (*statement && sqlite3_step(*statement) == SQLITE_DONE) || database_blame_sqlite(self);
  sqlite3_reset(*statement);
  return done;
}

void database_roll_back(database *self) {
  if (!sqlite3_get_autocommit(self->handle))
    sqlite3_exec(self->handle, "ROLLBACK", NULL, NULL, NULL);
  if (!self->settings.exclusive) lock_release(&self->lock);
}

bool database_begin(database *self) {
  if (!take_lock(self, WRITE_TIMEOUT_MS)) return false;
  if (execute_prepared(self, &self->begin, "BEGIN IMMEDIATE")) return true;
  database_roll_back(self);
  return false;
}

bool database_commit(database *self) {
  bool committed = execute_prepared(self, &self->commit, "COMMIT");
  database_roll_back(self);
  return committed;
}
