/* The tree of records, and how a record settles once nothing holds it. The hold*.h files say
 * what holds one, and only they and this file change its fields. */
#ifndef BINDINGS_RECORD_RECORD_H
#define BINDINGS_RECORD_RECORD_H

#include "bindings/base/runtime.h"

typedef struct record record;

/* A file's buffer holds the record that last wrote to it. */
typedef struct hold_buffer {
  weir_list link;
  record *writer;
  bool (*flush)(struct hold_buffer *self); /* false if any write has been lost */
} hold_buffer;

/* A record with unacknowledged failures in more queues than this is not kept. */
enum { MAX_TALLIES = 3 };

/* The tasks of one queue that did not succeed, and that the record has not seen or cancelled. */
typedef struct tally {
  int64_t id; /* which those tasks remember */
  int64_t queue_id;
  int64_t count;
} tally;

/* A record that relies on a service. */
typedef struct client {
  struct client *next;
  record *relying;
  bool is_unseen;
} client;

struct record {
  int64_t id;
  const char *label; /* while its own code runs */
  record *outer;
  record *former;  /* the record that its runner had before */
  client *clients; /* in place of `outer`, if it stands for the task of a service */
  weir_list link, inner;

  size_t active; /* its own code, and its unfinished tasks */
  size_t waits;  /* for services and for stdout */
  weir_list buffers;
  tally tallies[MAX_TALLIES];

  bool has_printed;
  weir_list printing;
  uint64_t backlog_mark, stdout_failures;

  /* The held rows that are safe when it is: its own, and those of records that it has absorbed. */
  uint32_t *rows, one_row;
  size_t row_count, row_capacity;

  int64_t depth, linked_depth; /* its own, from 1, and the least to which stored links lead */
  bool takes_rows, has_rows;

  bool is_refused;
  int64_t refused_up_to;       /* the `maker_id` of the latest record_refuse */
  record *next_due, *next_bad; /* work lists, since a line of records can be of any length */
};

/* A record that is active once and is in no tree. NULL if there is no memory. */
record *record_create(runtime *rt);

/* Marks the record and those around it as not to be kept, up to but without the one with that
 * id. Returns the label of one that was not refused before, or NULL. `self` may be NULL. */
const char *record_refuse(record *self, int64_t maker_id);

/* Marks the record and all those around it as not to be kept. `self` may be NULL. */
void record_invalidate(record *self);

/* The buffer no longer holds its record, which is not kept unless `is_written`. */
void record_release_buffer(hold_buffer *buffer, bool is_written);

/* Flushes what the record has written. If stdout has a backlog, the record waits for that. */
void record_flush(runtime *rt, record *self);

/* Whether one of its tasks did not succeed, and its code has neither seen nor cancelled that
 * task. */
bool record_has_unacknowledged(const record *self);

/* Settles and frees the record if nothing holds it. Call it when one of its `waits` has gone. */
void record_review(runtime *rt, record *self);

/* The record's own code, or one of its tasks, has ended. This may free the record. */
void record_deactivate(runtime *rt, record *self);

#endif
