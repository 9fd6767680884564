/* How a run comes to an end when its tasks do not simply finish. */
#ifndef WEIR_SHUTDOWN_H
#define WEIR_SHUTDOWN_H

#include "loop.h"

/* Cancels every task. Their cleanups may start others, which last only as long as they do. */
void weir_loop_halt(weir_loop *loop);

/* Whether weir_loop_halt has been called. */
static inline bool weir_loop_halted(const weir_loop *loop) { return loop->halted_id > 0; }

/* Cancels what main pushed and has not begun, and the scopes that end on a drain. Halts after
 * `grace_ns`. `left_undone` tells whether any of this cost a task. */
void weir_loop_drain(weir_loop *loop, int64_t grace_ns);

/* For a main task that a drain has ended: parks its fiber until one more queue is empty, since
 * begun tasks may be using what main's cleanups would remove. Call it again, with `again`, each
 * time that the fiber wakes. Returns false, without parking, once no queue has tasks, the loop
 * is halted, or nothing else can happen. */
bool weir_loop_wait_for_queues(weir_fiber *fiber, bool again);

/* As weir_loop_wait_for_queues, and then also waits for spawned tasks, except services and those
 * that act for main. */
bool weir_loop_wait_for_tasks(weir_fiber *fiber, bool again);

/* The functions below are for loop.c. */

/* Once the halted tasks are gone, cancels those that their cleanups left behind. */
void weir_loop_halt_late_tasks(weir_loop *loop);

/* If all tasks linger or are in the background, ends those waits and returns true. */
bool weir_loop_wind_down(weir_loop *loop);

/* Nothing can happen any more: ends one wait as deadlocked, or fails the stranded tasks. */
void weir_loop_break_deadlock(weir_loop *loop);

#endif
