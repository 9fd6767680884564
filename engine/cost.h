/* What an attempt costs against its queue's quotas, and when that counts.
 *
 * The cost is an estimate, counted at the start. The attempt may later give the real one. And a
 * server counts a request when it arrives, so the host can have the cost count from then on. */
#ifndef WEIR_COST_H
#define WEIR_COST_H

#include "quota.h"
#include "task.h"

typedef struct weir_quota_cost {
  double estimate; /* the host's */
  double counted;
} weir_quota_cost;

/* Starts zeroed, but for the estimates. */
struct weir_costs {
  int64_t started_ns;
  int64_t counted_ns; /* WEIR_NEVER while a request is connecting, so that it cannot expire */
  bool has_requested;
  weir_quota_cost of[]; /* each of the queue's quotas */
};

/* The earliest time at which every quota allows the task's next attempt. If that is after
 * `now_ns`, it sets `latest` to the quota that is the last to allow it. */
int64_t weir_cost_due(const weir_task *task, int64_t now_ns, const weir_quota **latest);

/* Counts the estimates of the attempt that starts now against every quota. */
void weir_cost_spend(const weir_task *task, int64_t now_ns);

/* Replaces what the running attempt has counted against one quota. */
void weir_cost_correct(const weir_task *task, size_t quota, double cost);

/* Replaces what the running attempt has spent of the rates of its queue and its key. */
void weir_cost_correct_rate(const weir_task *task, double cost);

typedef enum weir_request_stage {
  WEIR_REQUEST_BEGUN,
  WEIR_REQUEST_SENT,       /* on a connection that was open */
  WEIR_REQUEST_SENT_FIRST, /* on a new one, which the server may be slow to take up */
  WEIR_REQUEST_ARRIVED,    /* an answer has begun, or none will */
} weir_request_stage;

/* Notes that a request of the running attempt has reached `stage`, which may move the time from
 * which its cost counts. */
void weir_cost_note_request(const weir_task *task, weir_request_stage stage);

/* Call when an attempt is over. A cost whose request was still connecting counts from now. */
void weir_cost_finish(const weir_task *task);

#endif
