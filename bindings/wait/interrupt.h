/* Interrupts Lua code that computes without waiting.
 *
 * A Lua hook that stays armed halves the interpreter's speed, so none is. A timer signal, which
 * runs only while tasks do, arms one on a task that has been running for a whole tick. The hook
 * fires the timers that are due, and raises if that has cancelled the task. Code that carries on
 * for a second more gets the error at every instruction, which no `pcall` can outlast. Tasks that
 * are cancelled together share that second. */
#ifndef BINDINGS_WAIT_INTERRUPT_H
#define BINDINGS_WAIT_INTERRUPT_H

#include "floor.h"

/* Makes the timer of the calling thread. False, with errno set, if the system gives none. */
bool interrupt_open(runtime *rt);

/* Frees the timer. */
void interrupt_close(runtime *rt);

/* The slow path of interrupt_note_turn: starts the timer. */
void interrupt_start_ticking(runtime *rt);

/* Call when a task's code gets its turn, with `running` set. It restarts the count of ticks. */
static inline void interrupt_note_turn(runtime *rt) {
  wait_floor_of(rt)->watchdog.began = wait_floor_of(rt)->watchdog.ticks;
  if (WEIR_UNLIKELY(!wait_floor_of(rt)->watchdog.ticking)) interrupt_start_ticking(rt);
}

/* Starts the timeout of the runner's `unarmed` frame, as of the beginning of its turn. It may then
 * be up to two ticks late, and is never early. */
void interrupt_arm_timeout(runtime *rt, runner *current);

/* Has the hook run at the next instruction of the running task, if there is one. */
void interrupt_soon(runtime *rt);

/* For a long loop in C, where the hook cannot run: does what the hook is waiting to do, but leaves
 * it to the caller to check for cancellation. It may collect garbage. */
void interrupt_poll(lua_State *L);

/* Call when control has come back to `L` from a coroutine or a shield. A cancellation that was
 * being forced is forced here too. */
void interrupt_follow(lua_State *L);

/* Call before the code in `L` gets the error of the `cancelled` scope. Code that keeps catching
 * it is eventually forced to stop. */
void interrupt_note_raise(lua_State *L, weir_scope *cancelled);

#endif
