/* The thread that writes and reads a resume file. Whatever has been asked of it while it was busy
 * goes into one commit. scripts/weir/resume.lua has the schema. */
#ifndef SQLITE_SCRIBE_H
#define SQLITE_SCRIBE_H

#include <pthread.h>
#include <stdatomic.h>

#include "database.h"
#include "index.h"

typedef enum errand_kind {
  ERRAND_LOAD,
  ERRAND_KEEP,
  ERRAND_RELEASE,   /* `value` is an array of the held rows that are safe */
  ERRAND_STATEMENT, /* `label` is SQL, and `value` an array of its parameters */
  ERRAND_NOTHING,   /* it ends once the errands before it have */
} errand_kind;

typedef struct parameter {
  int type; /* SQLITE_INTEGER, SQLITE_FLOAT or SQLITE_TEXT */
  int64_t integer;
  double number;
  const char *text;
  size_t length;
} parameter;

/* The asker's memory, which stays as it is until `op` is finished. With no `op` nobody waits, and
 * the errand is one block from malloc, which the thread frees. */
typedef struct errand {
  struct errand *next;
  weir_op *op;
  errand_kind kind;
  const unsigned char *identity;
  const char *label;
  size_t label_length;
  void *value;   /* a load's is from malloc, or NULL if no sound row has the identity */
  size_t length; /* in bytes, or in entries of an array */
  uint32_t rows[MOST_CANDIDATES]; /* where to look, ending with 0; or where it has been kept */
  int64_t record_id;              /* under which the work's rows for writers are stored, or 0 */
  bool is_held;
  int64_t outer_id; /* of the record that a held row's work was inside */
  bool was_damaged; /* a load has dropped a row whose checksum was wrong */
  bool failed;
} errand;

typedef struct scribe {
  database file;
  sqlite3_stmt *insert_one, *insert_many, *select, *hold, *release, *drop;
  atomic_bool has_failed;
  problem failure; /* the first; it never changes once an errand has failed */
  pthread_t thread;
  bool started;

  pthread_mutex_t lock; /* for the rest */
  pthread_cond_t stirred;
  errand *first, **end;
  bool stopping;
} scribe;

/* Adds the rows of the open file to `index`, and starts the thread. It blocks. */
bool scribe_start(scribe *self, row_index *index);

void scribe_ask(scribe *self, errand *asked);

/* Blocks until the errands that are left are done, and closes the file. */
void scribe_stop(scribe *self);

#endif
