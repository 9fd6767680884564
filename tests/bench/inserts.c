/* The floor for recorded tasks: bare SQLite inserts, 64 rows a commit, as durable as weir's.
 * Usage: inserts append|keyed N FILE. `append` has weir's own table; `keyed` can be looked up. */
#include <sqlite3.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS_A_COMMIT = 64 };

static sqlite3 *db;

static void check(int status) {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  fprintf(stderr, "%s\n", sqlite3_errmsg(db));
  exit(1);
}

static void execute(const char *sql) { check(sqlite3_exec(db, sql, NULL, NULL, NULL)); }

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  int64_t count = strtoll(argv[2], NULL, 10);
  check(sqlite3_open(argv[3], &db));
  execute(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4096");
  execute(
      strcmp(argv[1], "keyed") == 0
          ? "CREATE TABLE records (identity BLOB PRIMARY KEY, label TEXT, value BLOB) WITHOUT ROWID"
          : "CREATE TABLE records (id INTEGER PRIMARY KEY, label TEXT, identity BLOB, value BLOB)");
  sqlite3_stmt *insert = NULL;
  check(sqlite3_prepare_v2(db, "INSERT INTO records (label, identity, value) VALUES ('add', ?, ?)",
                           -1, &insert, NULL));
  int64_t sum = 0;
  for (int64_t i = 1; i <= count; sum += i++) {
    if (i % ROWS_A_COMMIT == 1) execute("BEGIN");
    uint64_t identity[4] = {(uint64_t)i * UINT64_C(0x9e3779b97f4a7c15)};
    sqlite3_bind_blob(insert, 1, identity, sizeof identity, SQLITE_STATIC);
    sqlite3_bind_blob(insert, 2, &i, sizeof i, SQLITE_STATIC);
    check(sqlite3_step(insert));
    sqlite3_reset(insert);
    if (i % ROWS_A_COMMIT == 0 || i == count) execute("COMMIT");
  }
  sqlite3_finalize(insert);
  check(sqlite3_close(db));
  printf("checksum %lld\n", (long long)sum);
  return 0;
}
