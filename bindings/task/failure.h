/* A failure is the value that a failed task keeps: its error, its traceback and the task's name. */
#ifndef BINDINGS_TASK_FAILURE_H
#define BINDINGS_TASK_FAILURE_H

#include "bindings/base/anchors.h"
#include "bindings/text/label.h"

/* An error of kind `failed` lists at most this many failures. */
enum { MAX_LISTED = 100 };

/* A queue's unseen failures. Of those that have been printed it keeps only the first few. */
typedef struct failure_list {
  weir_list kept;
  int64_t unseen;
  int printed_kept;
  uint64_t epoch; /* moves on when all are seen at once, those that were let go of too */
} failure_list;

/* A failure's user values. */
enum {
  FAILURE_ERROR = 1,
  FAILURE_TRACEBACK,
  FAILURE_NAME,
  FAILURE_QUEUE,
  FAILURE_CAUSE,
  FAILURE_VALUES = FAILURE_CAUSE
};

/* A userdata. It is anchored while it is in either list. */
typedef struct failure {
  weir_list unprinted, kept;
  int64_t print_at_ns;
  failure_list *failures; /* alive through FAILURE_QUEUE */
  uint64_t epoch;
  anchor anchor;
  uint32_t attempts;
  bool seen;
  bool caused_elsewhere; /* by a failure in another ledger, which seeing this one must reach */
  char title[];
} failure;

void failures_open(lua_State *L);

/* Pushes the one error of kind `memory`. Never raises. */
void failure_push_memory_error(lua_State *L);

void failure_push_error(lua_State *L, int index);
void failure_push_traceback(lua_State *L, int index);
void failure_push_own_traceback(lua_State *L, int index); /* nil if it has none; never raises */

void failure_push_entry(lua_State *L, int index); /* { name, error, attempts } */
/* The task's name, with its first argument. */
const char *failure_title(lua_State *L, int index);

/* Pushes the error for a task that needed the failed task at `handle`. */
void failure_push_skipped(lua_State *L, int handle);

/* With an error and its traceback at 1 and 2, pushes a failure that is in no list and counts as
 * seen. */
failure *failure_create(lua_State *L, const label *title, uint32_t attempts);

#endif
