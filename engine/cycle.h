/* Finds tasks that would await each other for ever. */
#ifndef WEIR_CYCLE_H
#define WEIR_CYCLE_H

#include "task.h"

/* Whether `task` is the fiber's own or waits for it: by an await, through others that do, or as the
 * opener of a group that needs all its members. If so, `trail` leads from its fiber to this one. */
bool weir_closes_cycle(const weir_task *task, weir_fiber *fiber);

#endif
