/* How a driver tells weir how far a request has got, so that a quota can count it when the server
 * does. It is for weir's own modules, and not in weir.h. */
#ifndef MODULES_REQUEST_NOTE_H
#define MODULES_REQUEST_NOTE_H

#include "weir.h"

/* As weir_request_stage in engine/cost.h. */
typedef enum request_stage {
  REQUEST_BEGUN,
  REQUEST_SENT,
  REQUEST_SENT_FIRST,
  REQUEST_ARRIVED,
} request_stage;

/* `op` was prepared by the task that makes the request. Call it on the loop's thread. It does not
 * use Lua. */
WEIR_API void weir_note_request(weir_op *op, request_stage stage);

#endif
