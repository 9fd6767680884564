/* What tells one piece of recorded work from another: its label, its arguments, and the recorded
 * work around it. */
#ifndef BINDINGS_RECORD_IDENTITY_H
#define BINDINGS_RECORD_IDENTITY_H

#include "bindings/task/job.h"
#include "bindings/wait/frame.h"

/* A frame of kind FRAME_OF_RECORDED_STEP. */
typedef struct recorded_frame {
  frame frame;
  const char *identity;
  size_t identity_length;
  anchor claims;             /* the labels that have been used inside it with no arguments */
  const void *former_record; /* the runner's record when the step began */
} recorded_frame;

/* A frame of kind FRAME_OF_ATTEMPTS. A retry may use the labels of earlier attempts again. */
typedef struct attempt_frame {
  frame frame;
  bool retries;
  /* The run's count of claims before the first attempt, and before the present one. */
  int64_t claims_before_first, claims_before_this;
} attempt_frame;

/* Pushes the identity of the job with the `count` arguments from `first` on, in the scope of the
 * running code. Returns false if it is certainly not kept. Stops the run if the job's code is not
 * the one that the results of its label were kept with. */
bool identity_push(lua_State *L, const job *recorded, int first, int count);

/* Notes that the running code has written the rows of that record. Returns whether an earlier
 * attempt has written them already. May raise. */
bool identity_note_rows_written(lua_State *L, int64_t record_id);

#endif
