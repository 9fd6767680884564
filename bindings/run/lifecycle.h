/* Takes a task from its start to its end on a runner: the body, the cleanups, the outcome and
 * the listeners. These functions are the engine's weir_host callbacks. */
#ifndef BINDINGS_RUN_LIFECYCLE_H
#define BINDINGS_RUN_LIFECYCLE_H

#include "engine/loop.h"

/* weir_host.start: gives the task a runner, and runs it until it waits or finishes. */
void runner_start(weir_loop *loop, weir_task *admitted);

/* weir_host.resume: runs a runner until its task waits, or it has no more tasks. Then it does the
 * same for the fibers that are next. */
void runner_resume(weir_loop *loop, weir_fiber *fiber);

/* weir_host.finished: releases the task's anchor, its record and its queue. */
void task_on_finished(weir_task *core, weir_queue *left);

/* weir_host.skipped: keeps the failed task as the cause of the skipped one. */
void task_on_skipped(weir_task *core, const weir_need *failed);

#endif
