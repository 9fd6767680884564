/* The resume file, which is a weir.Journal in Lua. Until one is open, no work is recorded. */
#ifndef BINDINGS_RECORD_JOURNAL_H
#define BINDINGS_RECORD_JOURNAL_H

#include "floor.h"

/* Whether weir.resume has opened a file. */
static inline bool journal_is_open(lua_State *L) {
  return runtime_of(L)->shared_addresses[JOURNAL];
}

/* core.record_in(journal, the highest id of a record in it) */
int journal_attach(lua_State *L);

/* Notes that these held rows are safe, for journal_release_safe_rows. Never raises, and does not
 * use Lua. */
void journal_note_safe(runtime *rt, const uint32_t *rows, size_t count);

/* Pushes the journal's method of this name, and then the journal as its first argument. */
void journal_push_method(lua_State *L, const char *name);

/* Tells the file of the rows that have become safe. Call it between tasks. Never raises. */
void journal_release_safe_rows(runtime *rt);

/* Closes the open file after the last task, and says how many results were reused. */
void journal_close(runtime *rt);

#endif
