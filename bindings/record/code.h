/* Whether a job's code is the one that its label's results were kept with. The comparison is in
 * scripts/weir/resume/codes.lua; this side spares most pushes the call. */
#ifndef BINDINGS_RECORD_CODE_H
#define BINDINGS_RECORD_CODE_H

#include <lua.h>

/* Makes the list of the script's files. Call it once, before code_note_chunk. */
void code_open(lua_State *L);

/* Keeps the function at `index`, a whole file of the script's, as it was when the run began. Only
 * that tells which values of its functions' upvalues are literals. */
void code_note_chunk(lua_State *L, int index);

/* Stops the run unless the job's code may run under its label, and may reuse `row` if that is
 * not 0. `label` and `body` are stack indexes. */
void code_check(lua_State *L, int label, int body, lua_Integer row);

/* core.steps_of(value) -> a list of the steps of a chain, or of just that value */
int code_steps_of(lua_State *L);

#endif
