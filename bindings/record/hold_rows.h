/* Rows for writers, which scripts/weir/resume/rows.lua keeps under the ids of records. */
#ifndef BINDINGS_RECORD_HOLD_ROWS_H
#define BINDINGS_RECORD_HOLD_ROWS_H

#include "hold.h"

/* If a writer is open, the running task's record must be linked to the one around it before it can
 * have rows. Returns the id of that one, or 0 if no link is to be stored. */
int64_t hold_link(runtime *rt);

/* The id to store with the result of the running task's record, or 0 if it will have no rows. */
int64_t hold_close_rows(runtime *rt, hold_status status);

/* The running code writes a row to a writer that was opened in the record with that id. Returns how
 * many records, from the current one outwards, must write it again when they are reused. That is 0
 * if there are none, or if they cannot and are refused. */
int64_t hold_place_row(lua_State *L, int64_t opener_id, const char *path);

#endif
