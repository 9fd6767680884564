/* The drafts of fs.atomic that are being written. One is known by the unique word in its name, so
 * it is found in any path or command that leads to it. */
#ifndef BINDINGS_OUTPUT_DRAFT_H
#define BINDINGS_OUTPUT_DRAFT_H

#include "bindings/record/record.h"

/* A userdata. */
typedef struct draft {
  int64_t opener_id; /* of the record that began it, or 0 */
  const char *path;  /* of the file that it will replace */
  int error;         /* the errno of the first write to it that failed */
  bool is_open, takes_rows;
  hold_buffer opener; /* a writer of rows holds the record that opened it */
} draft;

/* core.draft(word, path) -> a value to close once it is published or removed */
int draft_new(lua_State *L);

/* Pushes the open draft that the text names, or nil. Returns it, or NULL. */
draft *draft_push(lua_State *L, const char *text);

/* Call before writing to the draft. Recorded work that began after the draft is not kept, since
 * a kill would lose the draft. */
void draft_note_write(lua_State *L, const draft *self);

/* core.note_write(text): as draft_note_write, if the path or the word of a command names a
 * draft. */
int draft_note_path(lua_State *L);

/* core.expect_rows(draft): marks the draft as a row writer's, which may outlast the work that
 * has opened it. */
int draft_expect_rows(lua_State *L);

/* core.place_row(draft) -> the id of the record to keep a row under, and its reach; or nothing */
int draft_place_row(lua_State *L);

#endif
