/* A result is kept only once all that its work has handed on is safe.
 *
 * A record stands for one recorded task or step from its start until that is known. It is held by
 * the tasks that the work has pushed, the records inside those, its batch items and its unflushed
 * writes. A result that comes while its record is held is stored at once, marked as held, and the
 * mark is taken off when the record settles. So the result needs no memory meanwhile, and the next
 * run drops whatever is still marked. */
#ifndef BINDINGS_HOLD_H
#define BINDINGS_HOLD_H

#include "bindings/runtime/runtime.h"

/* Begins a record inside the current one, and makes it the running task's. `name`, its label, must
 * last until hold_end. Raises if there is no memory. */
void hold_begin(lua_State *L, const char *name);

/* The record that the running code works for, or NULL; and its id, or 0. */
record *hold_current(const runtime *rt);
int64_t hold_current_id(const runtime *rt);

/* A quick test before hold_current. */
static inline bool hold_is_possible(const runtime *rt) { return rt->records.count > 0; }

typedef enum hold_verdict { HOLD_SAFE, HOLD_HELD, HOLD_NEVER } hold_verdict;

/* Flushes what the running task's record has written, and tells how its result may be stored. */
hold_verdict hold_judge(runtime *rt);

/* The id of the record around the running task's, or 0. */
int64_t hold_outer_id(const runtime *rt);

/* Ends the running task's record. `held_row` is where its result is marked as held, or 0. */
void hold_end(runtime *rt, uint32_t held_row);

/* Ends the records that an error has left open, until the running task's is `former` again. */
void hold_unwind(runtime *rt, const record *former);

/* Neither the current record nor any around it will be kept. */
void hold_spoil(runtime *rt);

/* Tasks. All of them have extras. */

/* The task is about to be submitted by the running code. */
void hold_adopt(runtime *rt, task *pushed);

/* An adopted task has finished. */
void hold_release(runtime *rt, task *finished, weir_queue *left);

/* The running code has seen how the task ended, or is cancelling it. */
void hold_answer(runtime *rt, task *answered);

/* Likewise for all tasks of a queue: those that have failed, or those that are unfinished. */
void hold_answer_failures(runtime *rt, const queue *from);
void hold_answer_unfinished(runtime *rt, queue *from);

/* core.rely_on(task, unseen): the current record is held until the task, which came from
 * core.spawn_service and serves other work too, is safe. `unseen` if nobody awaits it. */
int hold_rely_on(lua_State *L);

/* Writes. */

/* A file's buffer holds the record that last wrote to it. */
typedef struct hold_buffer {
  weir_list link;
  record *writer;
  bool (*flush)(struct hold_buffer *self); /* false if any write has been lost */
} hold_buffer;

/* Call these before writing. */
void hold_for_buffer(runtime *rt, hold_buffer *buffer);
void hold_for_stdout(runtime *rt);

/* The buffer has been flushed by other means. */
void hold_release_buffer(hold_buffer *buffer, bool is_written);

/* Settles the records whose output has left the backlog of stdout. */
void hold_tend(runtime *rt);

typedef enum hold_reason { HOLD_CHANNEL, HOLD_DRAFT, HOLD_EMPTIED_FILE, HOLD_COMMAND } hold_reason;

/* The running code hands something to a thing that cannot outlast a kill, and that was made in the
 * record with that id. The records inside that one will not be kept, which is said once. */
void hold_refuse(lua_State *L, int64_t maker_id, hold_reason why, const char *name);

/* Rows for writers, which scripts/weir/resume/rows.lua keeps under the ids of records. */

/* If a writer is open, the running task's record must be linked to the one around it before it can
 * have rows. Returns the id of that one, or 0 if no link is to be stored. */
int64_t hold_link(runtime *rt);

/* The id to store with the result of the running task's record, or 0 if it will have no rows. */
int64_t hold_close_rows(runtime *rt, hold_verdict verdict);

/* The running code writes a row to a writer that was opened in the record with that id. Returns how
 * many records, from the current one outwards, must write it again when they are reused. That is 0
 * if there are none, or if they cannot and are refused. */
int64_t hold_place_row(lua_State *L, int64_t opener_id, const char *path);

/* core.record_id() -> that of the current record, or 0 */
int hold_push_id(lua_State *L);

/* core.note_print(): another thread may write to stdout for the current record. */
int hold_note_print(lua_State *L);

/* core.note_send(id of the record that made the channel) */
int hold_note_send(lua_State *L);

#endif
