/* The thread that writes and reads a resume file. Whatever has been asked of it while it was busy
 * goes into one commit. scripts/weir/resume.lua has the schema. */
#ifndef SQLITE_SCRIBE_H
#define SQLITE_SCRIBE_H

#include <pthread.h>

#include "database.h"
#include "index.h"

/* The asker's memory, which stays as it is until `op` is finished. */
typedef struct errand {
  struct errand *next;
  weir_op *op;
  const unsigned char *identity;
  const char *label; /* to keep the value under; NULL to load it */
  size_t label_length;
  void *value; /* a load's is from malloc, or NULL if no row has the identity */
  size_t length;
  uint32_t rows[MOST_CANDIDATES]; /* where to look, ending with 0; or where it has been kept */
  bool failed;
} errand;

typedef struct scribe {
  database file;
  sqlite3_stmt *insert_one, *insert_many, *select;
  problem failure; /* the first; it never changes once an errand has failed */
  pthread_t thread;
  bool started;

  pthread_mutex_t lock; /* for the rest */
  pthread_cond_t stirred;
  errand *first, **end;
  bool stopping;
} scribe;

/* Opens the file, adds its rows to `index` and starts the thread. It blocks, and is for weir_work.
 */
bool scribe_start(scribe *self, row_index *index);

void scribe_ask(scribe *self, errand *asked);

/* No errand is left. Also closes the file. */
void scribe_stop(scribe *self);

#endif
