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
  uint64_t epoch; /* grows when all are seen at once, even those only counted */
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

/* A userdata. It is anchored while it is among the unprinted failures or in its queue's list. */
typedef struct failure {
  weir_list unprinted, kept;
  int64_t print_at_ns;
  failure_list *failures; /* alive through FAILURE_QUEUE */
  uint64_t epoch;
  anchor anchor;
  uint32_t attempts;
  bool seen;
  bool caused_elsewhere; /* by a failure of another queue, which is seen with this one */
  char title[];
} failure;

/* Makes the failure that stands in for any that there is no memory for. Call it once. */
void failures_open(lua_State *L);

/* Pushes the one error of kind `memory`. Never raises. */
void failure_push_memory_error(lua_State *L);

/* Pushes the error of the failure at `index`. Never raises. */
void failure_push_error(lua_State *L, int index);

/* Pushes the traceback of the failure at `index`, or one with no frames if it has none. */
void failure_push_traceback(lua_State *L, int index);

/* Pushes the traceback of the failure at `index`, or nil. Never raises. */
void failure_push_own_traceback(lua_State *L, int index);

/* Pushes { name, error, attempts } for the failure at `index`. */
void failure_push_entry(lua_State *L, int index);

/* The name and first argument of the task whose failure is at `index`. The failure owns the
 * text. */
const char *failure_title(lua_State *L, int index);

/* Pushes the error for a task that needed the failed task at `handle`. */
void failure_push_skipped(lua_State *L, int handle);

/* With an error and its traceback at 1 and 2, pushes a failure that is in no list and counts as
 * seen. */
failure *failure_create(lua_State *L, const label *title, uint32_t attempts);

#endif
