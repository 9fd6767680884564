/* The process as a whole: signals, stopping and the exit status. */
#ifndef BINDINGS_CONTROL_H
#define BINDINGS_CONTROL_H

#include "runtime.h"

/* Acts on the signals that have arrived. Never raises. */
void control_answer_signals(runtime *rt);

/* Once every task has finished. */
/* Cancels every task. The first status stays. */
void control_halt(runtime *rt, int status);

/* Whether a signal has asked for the end, and any grace for it is over. */
bool control_is_out_of_time(runtime *rt);

int control_exit_status(const runtime *rt);

int control_exit(lua_State *L);     /* os.exit([code]) */
int control_stop(lua_State *L);     /* weir.stop() */
int control_stopping(lua_State *L); /* weir.stopping() */

/* core.count_failure(), for one that no task has, even in a finalizer after the last task. */
int control_count_failure(lua_State *L);
int control_note_loss(lua_State *L);  /* core.note_loss() */
int control_has_unseen(lua_State *L); /* core.has_unseen() */

/* core.listen(signal name, job) -> task. The job, which has a name, gets a function that
 * waits for the signal. */
int control_listen(lua_State *L);

#endif
