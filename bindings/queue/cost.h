/* A task's costs against the quotas of its queue: those that its job gives, and weir.spend. */
#ifndef BINDINGS_QUEUE_COST_H
#define BINDINGS_QUEUE_COST_H

#include "bindings/task/job.h"
#include "engine/cost.h"
#include "queue.h"

/* Fills in the estimate for each quota of `target`, which is at index 1. Raises if one can never
 * fit. */
void cost_estimate(lua_State *L, const job *wanted, const queue *target, weir_quota_cost *costs);

/* weir.spend(cost): replaces the running attempt's estimated cost with the real one. */
int cost_spend(lua_State *L);

#endif
