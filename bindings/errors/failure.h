/* No failure is lost: each is recorded, and printed unless someone sees it in time. */
#ifndef BINDINGS_FAILURE_H
#define BINDINGS_FAILURE_H

#include "bindings/runtime/runtime.h"

/* A queue's unseen failures. Of those that have been printed it keeps only the first few. */
typedef struct ledger {
  weir_list kept;
  int64_t unseen;
  int printed_kept;
  uint64_t epoch; /* moves on when all are seen at once, those that were let go of too */
} ledger;

void failures_open(lua_State *L);

/* Pushes the one error of kind `memory`. Never raises. */
void failure_push_memory_error(lua_State *L);

/* Both pop an error and its traceback, and never raise. The first makes it the failure of a task;
 * the second a failure of its own, in `what` the running task. */
void failure_record(lua_State *L, int handle);
void failure_record_beside(lua_State *L, const char *what);

/* Marks the failure at `index` as seen, and those that caused it. */
void failure_see(lua_State *L, int index);

/* Replaces the failure on top with its error, and sees it. */
void failure_deliver(lua_State *L);

void failure_push_error(lua_State *L, int index);
void failure_push_traceback(lua_State *L, int index);
void failure_push_own_traceback(lua_State *L, int index); /* nil if it has none; never raises */

void failure_push_entry(lua_State *L, int index); /* { name, error, attempts } */
/* The task's name, with its first argument. */
const char *failure_title(lua_State *L, int index);

/* Pushes the error for a task that needed the failed task at `handle`. */
void failure_push_skipped(lua_State *L, int handle);

/* Raises kind `failed` if the ledger has unseen failures, and sees them. */
void failures_raise_unseen(lua_State *L, ledger *book);

/* core.dismiss(failed task): prints the failure, and counts it as seen. */
int failure_dismiss(lua_State *L);

void failures_print_all(runtime *rt);

#endif
