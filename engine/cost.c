#include "cost.h"

#include "admission.h"
#include "lane.h"
#include "loop.h"

/* Only an answer proves that a request has arrived. But to count from a slow answer would waste
 * much of a quota, so a request is taken to arrive within a share of the period after it was sent,
 * or within a fixed time if that is less. */
typedef struct allowance {
  int64_t share, max_ns;
} allowance;

static const allowance OPEN_CONNECTION = {50, 100 * WEIR_MILLISECOND};
static const allowance NEW_CONNECTION = {4, WEIR_SECOND};

static void count(const weir_task *task, size_t index, double change) {
  weir_quota *quota = &task->queue->quotas[index];
  int64_t expires_ns = weir_time_add(task->options->costs->counted_ns, quota->period_ns);
  weir_quota_add(quota, &task->queue->loop->budget, expires_ns, change);
}

static bool is_counted(const weir_task *task, size_t index, int64_t now_ns) {
  int64_t period_ns = task->queue->quotas[index].period_ns;
  return weir_time_add(task->options->costs->counted_ns, period_ns) > now_ns;
}

int64_t weir_cost_due(const weir_task *task, int64_t now_ns, const weir_quota **latest) {
  int64_t due_ns = now_ns;
  for (size_t i = 0; i < task->queue->quota_count; i++) {
    double cost = task->options->costs->of[i].estimate;
    int64_t own_ns = weir_quota_due(&task->queue->quotas[i], now_ns, cost);
    if (own_ns > due_ns) *latest = &task->queue->quotas[i];
    due_ns = weir_time_latest(due_ns, own_ns);
  }
  return due_ns;
}

void weir_cost_spend(const weir_task *task, int64_t now_ns) {
  weir_costs *costs = task->options->costs;
  weir_cost_finish(task);
  costs->started_ns = costs->counted_ns = now_ns;
  costs->has_requested = false;
  for (size_t i = 0; i < task->queue->quota_count; i++) {
    count(task, i, costs->of[i].counted = costs->of[i].estimate);
  }
}

void weir_cost_correct(const weir_task *task, size_t quota, double cost) {
  weir_quota_cost *own = &task->options->costs->of[quota];
  if (is_counted(task, quota, weir_clock_now(&task->queue->loop->clock))) {
    count(task, quota, cost - own->counted);
  }
  own->counted = cost;
  weir_queue_schedule(task->queue);
}

void weir_cost_correct_rate(const weir_task *task, double cost) {
  weir_queue *queue = task->queue;
  weir_fiber *fiber = task->fiber;
  double estimate = task->options ? task->options->cost : 1;
  double change = cost - (fiber->corrected_id == task->id ? fiber->corrected_cost : estimate);
  fiber->corrected_id = task->id;
  fiber->corrected_cost = cost;
  weir_bucket_correct(&queue->gate.bucket, &queue->bounds.rate, change);
  weir_queue_schedule(queue);
  weir_lane *lane = weir_task_lane(task);
  if (!lane) return;
  weir_bucket_correct(&lane->gate.bucket, &queue->key_bounds.rate, change);
  weir_lane_refresh(lane);
}

/* Has the cost count from `from_ns`. A cost that has expired stays expired, since nothing has
 * admitted it a second time. */
static void count_from(const weir_task *task, int64_t now_ns, int64_t from_ns) {
  weir_costs *costs = task->options->costs;
  for (size_t i = 0; i < task->queue->quota_count; i++) {
    if (!is_counted(task, i, now_ns)) costs->of[i].counted = 0;
    count(task, i, -costs->of[i].counted);
  }
  costs->counted_ns = from_ns;
  for (size_t i = 0; i < task->queue->quota_count; i++) count(task, i, costs->of[i].counted);
  weir_queue_schedule(task->queue);
}

static int64_t allow(const weir_queue *queue, allowance kind) {
  int64_t min_ns = kind.max_ns;
  for (size_t i = 0; i < queue->quota_count; i++) {
    int64_t share_ns = queue->quotas[i].period_ns / kind.share;
    if (share_ns < min_ns) min_ns = share_ns;
  }
  return min_ns;
}

/* The cost stands for the attempt's first request. A request that follows at once counts
 * instead, since the first may only have fetched a token or a redirect. */
void weir_cost_note_request(const weir_task *task, weir_request_stage stage) {
  const weir_queue *queue = task->queue;
  if (queue->quota_count == 0 || task->attempts == 0) return;
  weir_costs *costs = task->options->costs;
  int64_t now_ns = weir_clock_now(&queue->loop->clock);
  if (stage == WEIR_REQUEST_BEGUN) {
    bool follows_at_once = now_ns - costs->started_ns < allow(queue, NEW_CONNECTION);
    if (!costs->has_requested || follows_at_once) count_from(task, now_ns, WEIR_NEVER);
    costs->has_requested = true;
  } else if (stage == WEIR_REQUEST_ARRIVED) {
    if (costs->counted_ns > now_ns) count_from(task, now_ns, now_ns);
  } else if (costs->counted_ns == WEIR_NEVER) {
    allowance kind = stage == WEIR_REQUEST_SENT ? OPEN_CONNECTION : NEW_CONNECTION;
    count_from(task, now_ns, now_ns + allow(queue, kind));
  }
}

void weir_cost_finish(const weir_task *task) {
  if (task->options->costs->counted_ns == WEIR_NEVER)
    weir_cost_note_request(task, WEIR_REQUEST_ARRIVED);
}
