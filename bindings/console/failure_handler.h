/* Sends failures to the embedding program's handler if it has one, and otherwise to stderr. */
#ifndef BINDINGS_CONSOLE_FAILURE_HANDLER_H
#define BINDINGS_CONSOLE_FAILURE_HANDLER_H

#include "bindings/base/runtime.h"

/* Whether failures go to the embedding program. */
bool failure_handler_is_set(const runtime *rt);

/* Calls the handler, which must be set, with the message and the traceback masked. Never raises. */
void failure_handler_call(const runtime *rt, weir_failure failure);

/* Reports a failure that belongs to no task, such as lost output. `kind` may be NULL. The caller
 * sees to the exit status. Never raises. */
void failure_of_run(const runtime *rt, const char *kind, const char *message);

#endif
