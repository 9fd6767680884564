/* A strict rolling window: no half-open period ever holds more than its amount.
 * Caller-owned; never reads a clock. */
#ifndef WEIR_QUOTA_H
#define WEIR_QUOTA_H

#include "budget.h"
#include "clock.h"

typedef struct weir_spend {
  int64_t expires_ns;
  double total; /* of this and all earlier spends */
} weir_spend;

typedef struct weir_quota {
  double amount;
  int64_t period_ns;
  double total, expired; /* running sums; the window holds their difference */
  weir_spend *ring;      /* spends in the window, oldest first */
  size_t first, count, capacity;
} weir_quota;

/* Sets up an empty window. False if there is no memory. */
bool weir_quota_init(weir_quota *quota, weir_budget *budget, double amount, int64_t period_ns);

/* Frees the window's spends. */
void weir_quota_free(weir_quota *quota, weir_budget *budget);

/* When `cost`, which is at most the amount, can be spent. */
int64_t weir_quota_due(weir_quota *quota, int64_t now_ns, double cost);

/* Adds to what expires at that time, or takes back some of what was added for it. It takes time in
 * proportion to the spends that expire later.
 *
 * It cannot fail: short of memory it keeps a spend for too long, never too short. */
void weir_quota_add(weir_quota *quota, weir_budget *budget, int64_t expires_ns, double change);

#endif
