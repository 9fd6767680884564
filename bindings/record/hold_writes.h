/* A record is held by its unflushed writes, and is refused if it writes to what a kill would
 * lose. */
#ifndef BINDINGS_RECORD_HOLD_WRITES_H
#define BINDINGS_RECORD_HOLD_WRITES_H

#include "record.h"

/* Call before writing to a file. Its buffer then holds the current record until it is flushed. */
void hold_for_buffer(runtime *rt, hold_buffer *buffer);

/* Call when a buffer has been flushed or closed by other means. Its record is not kept unless
 * `is_written`. */
void hold_release_buffer(hold_buffer *buffer, bool is_written);

/* Call before writing to stdout. The current record is then held until that text has been
 * written. */
void hold_for_stdout(runtime *rt);

/* Settles the records whose output has left the backlog of stdout. */
void hold_housekeeping(runtime *rt);

typedef enum hold_reason { HOLD_CHANNEL, HOLD_DRAFT, HOLD_EMPTIED_FILE, HOLD_COMMAND } hold_reason;

/* The running code is writing to something that a kill would lose, and that was made in the
 * record with that id. The records inside that one will not be kept. Warns once for each reason. */
void hold_refuse(lua_State *L, int64_t maker_id, hold_reason why, const char *name);

/* core.note_print(): another thread may write to stdout for the current record. */
int hold_note_print(lua_State *L);

#endif
