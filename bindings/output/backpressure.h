/* Keeps tasks that write to stdout or stderr in step with the reader, and sees to it that a run
 * whose output was not written fails. */
#ifndef BINDINGS_OUTPUT_BACKPRESSURE_H
#define BINDINGS_OUTPUT_BACKPRESSURE_H

#include "bindings/base/runtime.h"
#include "bindings/console/standard.h"

/* Joins the standard streams. Call it before anything is written. */
void backpressure_open(runtime *rt);

/* Call it before writing. If it returns true the task is parked: it must yield, call
 * backpressure_resumed, and ask again. `max` is the backlog that may be left. A task that cannot
 * wait here, or is being stopped, goes ahead at once. */
bool backpressure_must_wait(lua_State *L, standard_stream *stream, uint64_t max);

/* Call when a task that backpressure_must_wait has parked runs again. Raises if the wait was
 * interrupted. */
void backpressure_resumed(lua_State *L);

/* Wakes whoever may write again, and reports a failure of stdout. */
void backpressure_housekeeping(runtime *rt);

/* After the last task: blocks until all is written, unless a signal has ended the run. */
void backpressure_finish(runtime *rt);

#endif
