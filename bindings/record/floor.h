/* The state of record/. base/runtime.h says how the floors share one pointer. */
#ifndef BINDINGS_RECORD_FLOOR_H
#define BINDINGS_RECORD_FLOOR_H

#include "bindings/memory/floor.h"

enum {
  JOURNAL = TASK_VALUES_END, /* once weir.resume has opened one */
  CHUNKS,                    /* a list of the script's files, as functions */
  LAST_LABEL,                /* the label of the job whose code was checked last */
  LAST_BODY,                 /* the body of that job */
  ROWS_WRITTEN,              /* see identity_note_rows_written */
  WORKFLOW_HOOKS,            /* see workflow.h */
  RECORD_VALUES_END
};

typedef struct record_floor {
  memory_floor below;
  size_t count; /* of records that are not settled */
  int64_t last_id;
  size_t writers;      /* open writers of rows */
  weir_list printing;  /* records that wait for the backlog of stdout, in its order */
  uint32_t *safe_rows; /* held rows that the resume file is still to release */
  size_t safe_count, safe_capacity;
  unsigned warned;        /* a bit for each hold_reason */
  lua_Integer last_since; /* see code.c */
  anchor claims;          /* see identity.c */
  int64_t claim_count;
} record_floor;

/* This floor's part of the runtime. */
static inline record_floor *record_floor_of(const runtime *rt) { return (record_floor *)rt; }

/* Sets up the state, which starts zeroed. */
static inline void record_floor_init(record_floor *self) { weir_list_init(&self->printing); }

#endif
