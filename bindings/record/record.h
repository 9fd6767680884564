/* Recorded tasks and steps: their identities, and running them at most once.
 * The file is a weir.Journal. Until one is open, nothing here is called. */
#ifndef BINDINGS_RECORD_H
#define BINDINGS_RECORD_H

#include "bindings/task/job.h"

static inline bool record_is_on(lua_State *L) { return runtime_of(L)->shared_addresses[JOURNAL]; }

/* core.record_in(journal, the highest id of a record in it) */
int record_turn_on(lua_State *L);

/* Pushes the identity of the job with the `count` arguments from `first` on, in the scope of the
 * running code. Returns false if it is certainly not kept. Stops the run if the job's code is not
 * the one that the results of its label were kept with. */
bool record_identify(lua_State *L, const job *recorded, int first, int count);

/* (identity, label, fn, ...) Gives the kept results, or calls `fn` and keeps them. */
int record_run_step(lua_State *L);

/* Likewise for the whole of the running task, whose cleanups then come before the keeping. */
int record_run_task(lua_State *L);

/* These held rows are safe. Never raises, and does not use Lua: the file hears of it in
 * record_tend. */
void record_note_safe(runtime *rt, const uint32_t *rows, size_t count);
void record_tend(runtime *rt);

/* After the last task: closes the file, and says how many results were reused. */
void record_finish(runtime *rt);

#endif
