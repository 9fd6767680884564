/* Turns what the engine reports into totals and events. */
#ifndef BINDINGS_REPORT_WATCH_H
#define BINDINGS_REPORT_WATCH_H

#include <lua.h>

#include "floor.h"

/* core.start_metering(): from now on the loop is watched. */
int watch_start(lua_State *L);

/* weir_host.task_event: adds a push, a start or an end to the totals and the events. */
void watch_task(weir_task *subject, weir_event what, weir_outcome outcome);

/* weir_host.stalled: notes what keeps the queue from starting another task. */
void watch_queue(weir_queue *core);

/* Counts a retry of the running task, or of a step unless `whole`. The error is at index
 * `error`, with its traceback after it. Call it only while the loop is watched. */
void watch_retry(lua_State *L, int error, int64_t pause_ns, bool whole);

/* Counts a task that is about to fail because one that it needs has failed. */
void watch_skip(weir_task *subject);

/* Adds the event for an error in a cleanup or a listener of the running task. The error is at
 * index `error`, with its traceback after it. Call it only while the loop is watched. */
void watch_secondary_failure(lua_State *L, int error);

/* Remembers the new queue on top of the stack as the latest of its name. Snapshots show that one
 * even while it has no tasks. */
void watch_remember(lua_State *L);

/* Keeps the next event from sharing the latest reading of the clock. Call it between batches, and
 * before a script's code runs after the end of a task. */
static inline void watch_note_time_passing(runtime *rt) {
  report_floor_of(rt)->watch.reading.may_be_shared = false;
}

#endif
