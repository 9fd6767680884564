/* The process as a whole: signals, stopping and the exit status. */
#ifndef BINDINGS_PROGRAM_CONTROL_H
#define BINDINGS_PROGRAM_CONTROL_H

#include "bindings/base/runtime.h"

int control_exit_status(const runtime *rt);

int control_exit(lua_State *L);     /* os.exit([code]) */
int control_stop(lua_State *L);     /* weir.stop() */
int control_stopping(lua_State *L); /* weir.stopping() */

/* core.count_failure(), for one that no task has, even in a finalizer after the last task. */
int control_count_failure(lua_State *L);
int control_note_loss(lua_State *L);  /* core.note_loss() */
int control_has_unseen(lua_State *L); /* core.has_unseen() */

#endif
