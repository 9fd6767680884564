/* The thread that writes and reads a resume file. Whatever has been asked of it while it was busy
 * goes into one commit. scripts/weir/resume.lua has the schema. */
#ifndef SQLITE_WRITER_THREAD_H
#define SQLITE_WRITER_THREAD_H

#include <pthread.h>
#include <stdatomic.h>

#include "database.h"
#include "index.h"

typedef enum request_kind {
  REQUEST_LOAD,
  REQUEST_KEEP,
  REQUEST_RELEASE,   /* `value` is an array of the held rows that are safe */
  REQUEST_STATEMENT, /* `label` is SQL, and `value` an array of its parameters */
  REQUEST_NOTHING,   /* it ends once the requests before it have */
} request_kind;

typedef struct parameter {
  int type; /* SQLITE_INTEGER, SQLITE_FLOAT or SQLITE_TEXT */
  int64_t integer;
  double number;
  const char *text;
  size_t length;
} parameter;

/* The caller's memory, which stays as it is until `op` is finished. With no `op` nobody waits, and
 * the request is one block from malloc, which the thread frees. */
typedef struct request {
  struct request *next;
  weir_op *op;
  request_kind kind;
  const unsigned char *identity;
  const char *label;
  size_t label_length;
  void *value;   /* a load's is from malloc, or NULL if no sound row has the identity */
  size_t length; /* in bytes, or in entries of an array */
  uint32_t rows[MAX_CANDIDATES]; /* where to look, ending with 0; or where it has been kept */
  int64_t record_id;             /* under which the work's rows for writers are stored, or 0 */
  bool is_held;
  int64_t outer_id; /* of the record that a held row's work was inside */
  bool was_damaged; /* a load has dropped a row whose checksum was wrong */
  bool failed;
} request;

typedef struct writer_thread {
  database file;
  sqlite3_stmt *insert_one, *insert_many, *select, *hold, *release, *drop;
  atomic_bool has_failed;
  problem failure; /* the first; it never changes once a request has failed */
  pthread_t thread;
  bool started;

  pthread_mutex_t lock; /* for the rest */
  pthread_cond_t has_work;
  request *first, **end;
  bool stopping;
} writer_thread;

/* Adds the rows of the open file to `index`, and starts the thread. It blocks. On a
 * failure it closes the file and returns false, with the reason in `file.problem`. */
bool writer_thread_start(writer_thread *self, row_index *index);

/* Queues the request, and returns at once. Requests end in the order of these calls. */
void writer_thread_submit(writer_thread *self, request *asked);

/* Blocks until the requests that are left are done, and closes the file. */
void writer_thread_stop(writer_thread *self);

#endif
