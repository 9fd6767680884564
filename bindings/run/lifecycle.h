/* Takes a task from its start to its end on a runner: the body, the cleanups, the outcome and
 * the listeners. These functions are the engine's weir_host callbacks. */
#ifndef BINDINGS_RUN_LIFECYCLE_H
#define BINDINGS_RUN_LIFECYCLE_H

#include "engine/loop.h"

/* For weir_host. */
void runner_start(weir_loop *loop, weir_task *admitted);
void runner_resume(weir_loop *loop, weir_fiber *fiber);

/* For weir_host. */
void task_on_finished(weir_task *core, weir_queue *left);

void task_on_skipped(weir_task *core, const weir_need *failed);

#endif
