/* Ending a run early: on a signal, or at the request of the script or the embedding program. */
#ifndef BINDINGS_BASE_STOP_H
#define BINDINGS_BASE_STOP_H

#include "runtime.h"

/* Once every task has finished. */
/* Cancels every task. The first status stays. */
void stop_halt(runtime *rt, int status);

/* Acts on the signals that have arrived. Never raises. */
void stop_handle_requests(runtime *rt);

/* Whether a signal has asked for the end, and any grace for it is over. */
bool stop_is_overdue(runtime *rt);

#endif
