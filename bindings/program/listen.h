/* weir.signal's C half: a task that waits for a signal. */
#ifndef BINDINGS_PROGRAM_LISTEN_H
#define BINDINGS_PROGRAM_LISTEN_H

#include <lua.h>

/* core.listen(signal name, job) -> task. The job, which has a name, gets a function that
 * waits for the signal. */
int listen_for_signal(lua_State *L);

#endif
