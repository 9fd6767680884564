/* Ending a run early: on a signal, or at the request of the script or the embedding program. */
#ifndef BINDINGS_BASE_STOP_H
#define BINDINGS_BASE_STOP_H

#include "runtime.h"

/* Cancels every task, and sets the exit status unless that is decided already. */
void stop_halt(runtime *rt, int status);

/* Acts on the signals that have arrived, and on the embedding program's request to drain. Never
 * raises. */
void stop_handle_requests(runtime *rt);

/* Whether a signal or the embedding program has asked for the end, and any grace for it is over. */
bool stop_is_overdue(runtime *rt);

#endif
