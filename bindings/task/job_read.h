/* Reads a job as a script writes it: a function, or a table of steps and options. */
#ifndef BINDINGS_TASK_JOB_READ_H
#define BINDINGS_TASK_JOB_READ_H

#include "job.h"

/* Reads the job at `index`, or raises. It leaves what `self` refers to on the stack. */
void job_read(lua_State *L, int index, job *self);

#endif
