/* How a driver tells weir that a request leaves. It is for weir's own modules, and not in weir.h.
 */
#ifndef MODULES_REQUEST_NOTE_H
#define MODULES_REQUEST_NOTE_H

#include "weir.h"

/* The task that waits for `op` has its connection, and sends a request on it now. Call it on the
 * loop's thread. It does not use Lua. */
WEIR_API void weir_note_request(weir_op *op);

#endif
