/* A job that has been read: its steps as one callable body, and its checked options. */
#ifndef BINDINGS_TASK_JOB_H
#define BINDINGS_TASK_JOB_H

#include "floor.h"

/* The options before JOB_DEADLINE apply to an inner step too. The rest apply only to a whole
 * task. */
typedef enum job_option {
  JOB_NAME,
  JOB_TIMEOUT,
  JOB_RETRY,
  JOB_RECORD,
  JOB_VERSION,
  JOB_DEADLINE,
  JOB_DELAY,
  JOB_PRIORITY,
  JOB_NEEDS,
  JOB_KEY,
  JOB_COST,
  JOB_SLOTS,
  JOB_BYTES,
} job_option;

typedef struct job {
  unsigned given;    /* a bit for each option */
  unsigned computed; /* those that are still functions of the arguments */
  int64_t timeout_ns, deadline_ns, delay_ns;
  int64_t priority, slots, bytes;
  double cost;
  int body;                 /* stack index */
  int at[JOB_OPTION_COUNT]; /* stack indexes of the options that stay Lua values, else 0 */
} job;

/* A job with no option given. */
extern const job JOB_DEFAULTS;

/* Whether the script has given the option. */
static inline bool job_has(const job *self, job_option option) { return self->given >> option & 1; }

/* Interns the names of the options. Call it once, before any job is read. */
void job_open(lua_State *L);

/* Checks the value on top as `option`. It stays there if `self` refers to it, else it is popped. */
void job_take_option(lua_State *L, job *self, job_option option);

/* Calls the options that are functions with the `count` arguments from `first` on. */
void job_compute(lua_State *L, job *self, int first, int count);

/* Raises if the job has an option that only a whole task can have. */
void job_check_inner(lua_State *L, const job *self);

/* The option that the key at `index` names. Raises if it names none. */
job_option job_check_option_name(lua_State *L, int index);

#endif
