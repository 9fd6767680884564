/* A result is kept only once all that its work has handed on is safe.
 *
 * A record stands for one recorded task or step from its start until that is known. It is held by
 * the tasks that the work has pushed, the records inside those, its batch items and its unflushed
 * writes. A result that comes while its record is held is stored at once, marked as held, and the
 * mark is taken off when the record settles. So the result needs no memory meanwhile, and the next
 * run drops whatever is still marked. */
#ifndef BINDINGS_RECORD_HOLD_H
#define BINDINGS_RECORD_HOLD_H

#include "floor.h"
#include "record.h"

/* Begins a record inside the current one, and makes it the running task's. `name`, its label, must
 * last until hold_end. Raises if there is no memory. */
void hold_begin(lua_State *L, const char *name);

/* The record that the running code works for, or NULL. */
record *hold_current(const runtime *rt);

/* The id of hold_current's record, or 0. */
int64_t hold_current_id(const runtime *rt);

/* Whether any record is unsettled. If not, hold_current is NULL, and callers can skip their
 * work. */
static inline bool hold_is_possible(const runtime *rt) { return record_floor_of(rt)->count > 0; }

/* How a result may be stored: as it is, marked as held, or not at all. */
typedef enum hold_status { HOLD_SAFE, HOLD_HELD, HOLD_NEVER } hold_status;

/* Flushes what the running task's record has written, and tells how its result may be stored. */
hold_status hold_check(runtime *rt);

/* The id of the record around the running task's, or 0. */
int64_t hold_outer_id(const runtime *rt);

/* Ends the running task's record. `held_row` is where its result is marked as held, or 0. */
void hold_end(runtime *rt, uint32_t held_row);

/* Ends the records that an error has left open, until the running task's is `former` again. */
void hold_unwind(runtime *rt, const record *former);

/* Marks the current record, if there is one, and those around it as not to be kept. */
void hold_invalidate(runtime *rt);

/* core.record_id() -> that of the current record, or 0 */
int hold_push_id(lua_State *L);

#endif
