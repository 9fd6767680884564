/* Reads a queue's options. */
#ifndef BINDINGS_QUEUE_QUEUE_OPTIONS_H
#define BINDINGS_QUEUE_QUEUE_OPTIONS_H

#include "queue.h"

/* weir.queue([options]) -> queue. Raises if an option is unknown or bad. */
int queue_new(lua_State *L);

/* Sets the limit from the number, or the table of `min` and `max`, at `index`. */
void queue_set_limit(lua_State *L, queue *self, int index);

#endif
