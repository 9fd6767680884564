/* Finds fibers that wait for each other through slots, room and groups, whatever else goes on.
 *
 * Such a wait can end if any one of the tasks that it depends on can go on: any holder of a slot,
 * any member of a group, any task of a queue. A fiber is deadlocked if all that can be reached in
 * this way are in such waits too. Timeouts do not count as a way out. */
#ifndef WEIR_DEADLOCK_H
#define WEIR_DEADLOCK_H

#include "fiber.h"

/* Whether only other tasks can end a wait of this kind. Its fiber is then called blocked. */
static inline bool weir_wait_blocks(weir_wait_kind kind) {
  return kind == WEIR_WAIT_TASK || kind == WEIR_WAIT_GROUP || kind == WEIR_WAIT_QUEUE;
}

/* Ends one wait as deadlocked in each cycle that has closed since the last call. No fiber may be
 * running. */
void weir_deadlock_check(weir_loop *loop);

#endif
