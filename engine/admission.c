#include "admission.h"

#include <assert.h>

#include "bypass.h"
#include "cost.h"
#include "lend.h"
#include "loop.h"
#include "pace.h"

/* A rank's major part is one of these or the negated priority. Its minor part counts up from 0
 * for those who join at the back, and down for those who join at the front. */
#define RESPENDING INT64_MIN
#define UNSHIFTED (INT64_MIN + 1)

/* Tasks that are moved to the front together must keep their order. So weir_line_promote reserves
 * a block of ranks at the front of their priority, and counts up within it. */
enum { FRONT_BLOCK = 1 << 20 };

/* Replayed tasks bypass the queue's limit, so cap how many load their results at once. */
enum { MAX_CONCURRENT_REPLAYS = 128 };

void weir_queue_schedule(weir_queue *queue) {
  if (WEIR_LIKELY(weir_list_linked(&queue->entry.link)) || queue->unfinished == 0) return;
  weir_list_append(&queue->loop->ready, &queue->entry.link);
}

static void insert_at_back(weir_task *task, weir_heap *heap, weir_place place) {
  task->place = (uint8_t)place;
  weir_heap_insert(heap, &task->node, (weir_rank){0, ++task->queue->back});
  weir_queue_schedule(task->queue);
}

static void line_up(weir_task *task, weir_rank rank) {
  assert(task->place == WEIR_NOWHERE);
  weir_lane *lane = weir_task_lane(task);
  task->place = WEIR_IN_LINE;
  if (task->options && task->options->replay) {
    insert_at_back(task, &task->queue->replays, WEIR_AWAITING_REPLAY);
  } else if (lane) {
    weir_heap_insert(&lane->line, &task->node, rank);
    if (weir_heap_first(&lane->line) == &task->node) weir_lane_refresh(lane);
  } else {
    weir_heap_insert(&task->queue->line, &task->node, rank);
    weir_queue_schedule(task->queue);
  }
}

static weir_rank rank_at_back(weir_queue *queue, int64_t priority) {
  if (WEIR_LIKELY(priority == 0)) return (weir_rank){0, ++queue->back};
  int64_t major = priority < -INT64_MAX ? INT64_MAX : -priority;
  return (weir_rank){major > UNSHIFTED ? major : UNSHIFTED + 1, ++queue->back};
}

void weir_line_append(weir_task *task) {
  line_up(task, rank_at_back(task->queue, task->options ? task->options->priority : 0));
}

void weir_line_append_keyless(weir_queue *queue, weir_task *task, int64_t priority) {
  task->place = WEIR_IN_LINE;
  weir_heap_insert(&queue->line, &task->node, rank_at_back(queue, priority));
  weir_queue_schedule(queue);
}

void weir_line_unshift(weir_task *task) {
  line_up(task, (weir_rank){UNSHIFTED, -++task->queue->back});
}

void weir_line_respend(weir_task *task) {
  line_up(task, (weir_rank){RESPENDING, ++task->queue->back});
}

void weir_line_fail_unstarted(weir_task *task) {
  insert_at_back(task, &task->queue->failing, WEIR_FAILING_UNSTARTED);
}

/* Returning tasks take their key's place first, so that a full key holds up no other. */
WEIR_OUT_OF_LINE static void reopen_lane(weir_lane *lane) {
  for (weir_node *node; (node = weir_heap_first(&lane->returning));) {
    weir_task *task = weir_task_of(node);
    if (!weir_gate_fits(&lane->gate, &lane->queue->key_bounds, weir_task_slots(task))) break;
    lane->gate.taken += weir_task_slots(task);
    weir_heap_remove(&lane->returning, node);
    insert_at_back(task, &lane->queue->returning, WEIR_RETURNING);
  }
  if (!weir_node_linked(&lane->node)) weir_lane_refresh(lane);
}

void weir_line_return(weir_task *task) {
  weir_lane *lane = weir_task_lane(task);
  if (lane) {
    insert_at_back(task, &lane->returning, WEIR_RETURNING_TO_KEY);
    reopen_lane(lane);
  } else {
    insert_at_back(task, &task->queue->returning, WEIR_RETURNING);
  }
}

void weir_line_promote(weir_task *task, int64_t *front) {
  bool has_rank = task->place == WEIR_IN_LINE || task->place == WEIR_WITHHELD;
  if (!has_rank || task->node.rank.major <= UNSHIFTED) return;
  if (*front % FRONT_BLOCK == 0) *front = task->queue->front -= FRONT_BLOCK;
  weir_rank rank = {task->node.rank.major, (*front)++};
  weir_line_leave(task);
  line_up(task, rank);
}

static void leave_line(weir_task *task) {
  weir_lane *lane = weir_task_lane(task);
  task->place = WEIR_NOWHERE;
  if (!lane) {
    weir_heap_remove(&task->queue->line, &task->node);
    return;
  }
  bool was_first = weir_heap_first(&lane->line) == &task->node;
  weir_heap_remove(&lane->line, &task->node);
  if (was_first) weir_lane_refresh(lane);
}

WEIR_OUT_OF_LINE void weir_line_leave(weir_task *task) {
  weir_queue *queue = task->queue;
  weir_lane *lane = weir_task_lane(task);
  switch ((weir_place)task->place) {
    case WEIR_NOWHERE: return;
    case WEIR_IN_LINE: leave_line(task); break;
    case WEIR_FAILING_UNSTARTED: weir_heap_remove(&queue->failing, &task->node); break;
    case WEIR_AWAITING_REPLAY: weir_heap_remove(&queue->replays, &task->node); break;
    case WEIR_WITHHELD: weir_pace_release(task); break;
    case WEIR_RETURNING_TO_KEY:
      weir_heap_remove(&lane->returning, &task->node);
      reopen_lane(lane);
      break;
    case WEIR_RETURNING:
      weir_heap_remove(&queue->returning, &task->node);
      if (!lane) break;
      lane->gate.taken -= weir_task_slots(task);
      reopen_lane(lane);
      break;
  }
  task->place = WEIR_NOWHERE;
  weir_queue_schedule(queue);
}

static void take_queue_slots(weir_queue *queue, weir_task *task, int64_t slots) {
  task->running = true;
  queue->running++;
  queue->gate.taken += slots;
  weir_queue_offer_room(queue);
}

void weir_slots_take(weir_task *task) {
  weir_lane *lane = weir_task_lane(task);
  if (lane) lane->gate.taken += weir_task_slots(task);
  take_queue_slots(task->queue, task, weir_task_slots(task));
}

void weir_slots_release(weir_task *task) {
  weir_queue *queue = task->queue;
  weir_lane *lane = weir_task_lane(task);
  int64_t slots = weir_task_slots(task);
  task->running = false;
  queue->running--;
  queue->gate.taken -= slots;
  if (WEIR_UNLIKELY(lane)) {
    lane->gate.taken -= slots;
    reopen_lane(lane);
  }
  weir_queue_schedule(queue);
}

WEIR_OUT_OF_LINE static void admit_returning(weir_queue *queue) {
  for (weir_node *node; (node = weir_heap_first(&queue->returning));) {
    weir_task *task = weir_task_of(node);
    if (!weir_gate_fits(&queue->gate, &queue->bounds, weir_task_slots(task))) return;
    weir_heap_remove(&queue->returning, node);
    task->place = WEIR_NOWHERE;
    take_queue_slots(task->queue, task, weir_task_slots(task));
    weir_lend_returned(task);
  }
}

static double cost_of(const weir_task *task) { return task->options ? task->options->cost : 1; }

/* The clock is read at most once a decision, and only if a bound needs it. */
static int64_t now(const weir_queue *queue, int64_t *now_ns) {
  if (*now_ns < 0) *now_ns = weir_clock_now(&queue->loop->clock);
  return *now_ns;
}

/* Whether the key lets `task` go. If not, the lane is hidden until it might. */
WEIR_OUT_OF_LINE static bool passes_lane(weir_lane *lane, const weir_task *task, int64_t *now_ns) {
  const weir_bounds *bounds = &lane->queue->key_bounds;
  if (!task->running && (!weir_heap_empty(&lane->returning) ||
                         !weir_gate_fits(&lane->gate, bounds, weir_task_slots(task)))) {
    weir_lane_block(lane, WEIR_NEVER);
    return false;
  }
  if (!weir_gate_timed(&lane->gate, bounds)) return true;
  int64_t due_ns = weir_gate_due(&lane->gate, bounds, now(lane->queue, now_ns), cost_of(task));
  if (due_ns > *now_ns) weir_lane_block(lane, due_ns);
  return due_ns <= *now_ns;
}

/* The first task in line whose key does not hold it back. */
static weir_task *first_in_line(weir_queue *queue, int64_t *now_ns) {
  for (;;) {
    weir_node *keyless = weir_heap_first(&queue->line);
    weir_node *first = weir_node_least(keyless, weir_heap_first(&queue->open_lanes));
    if (first == keyless) return first ? weir_task_of(first) : NULL;
    weir_lane *lane = weir_container_of(first, weir_lane, node);
    weir_task *task = weir_task_of(weir_heap_first(&lane->line));
    if (passes_lane(lane, task, now_ns)) return task;
  }
}

/* As first_in_line, given its answer, for a queue with paced tasks. Withheld tasks go back into the
 * line only as their turn comes, so that a read does not move all of them. */
WEIR_OUT_OF_LINE static weir_task *first_in_pace(weir_queue *queue, weir_task *task,
                                                 int64_t *now_ns) {
  for (;; task = first_in_line(queue, now_ns)) {
    weir_task *withheld = weir_pace_first(queue);
    if (withheld && (!task || weir_rank_before(withheld->node.rank, task->node.rank))) {
      weir_pace_release(withheld);
      line_up(withheld, withheld->node.rank);
      if (withheld->place == WEIR_AWAITING_REPLAY) return NULL;
    } else if (task && !weir_pace_allows(task)) {
      if (weir_pace_reader_is_due(task)) {
        weir_list_move(&queue->loop->ready, &queue->entry.link);
        return NULL;
      }
      leave_line(task);
      weir_pace_withhold(task);
    } else {
      if (!task && weir_queue_is_done(queue)) weir_fiber_wake_all(&queue->joiners);
      return task;
    }
  }
}

static bool has_slots_for(const weir_queue *queue, const weir_task *task) {
  return task->running || (!queue->paused && weir_heap_empty(&queue->returning) &&
                           weir_gate_fits(&queue->gate, &queue->bounds, weir_task_slots(task)));
}

static void on_due(weir_timer *timer) {
  weir_queue_schedule(weir_container_of(timer, weir_queue, timer));
}

/* Spends the task's cost if every bound of the queue agrees, and else sets the timer. */
WEIR_OUT_OF_LINE static bool spend(weir_queue *queue, const weir_task *task, int64_t now_ns) {
  int64_t due_ns = weir_gate_due(&queue->gate, &queue->bounds, now_ns, cost_of(task));
  if (queue->quota_count > 0) {
    int64_t quota_due_ns = weir_cost_due(task, now_ns, &queue->awaited_quota);
    if (quota_due_ns <= due_ns) queue->awaited_quota = NULL;
    due_ns = weir_time_latest(due_ns, quota_due_ns);
  }
  if (due_ns > now_ns) {
    weir_timer_start(&queue->loop->clock, &queue->timer, due_ns, on_due);
    return false;
  }
  weir_bucket_spend(&queue->gate.bucket, &queue->bounds.rate, now_ns, cost_of(task));
  if (queue->quota_count > 0) weir_cost_spend(task, now_ns);
  return true;
}

/* Takes the first task out of the line if every bound lets it start, and spends from them all. */
static weir_task *admit(weir_queue *queue) {
  int64_t now_ns = -1;
  weir_task *task = first_in_line(queue, &now_ns);
  if (queue->paced_groups > 0) task = first_in_pace(queue, task, &now_ns);
  if (!task || !has_slots_for(queue, task)) {
    weir_timer_stop(&queue->loop->clock, &queue->timer);
    return NULL;
  }
  bool timed = queue->quota_count > 0 || weir_gate_timed(&queue->gate, &queue->bounds);
  if (timed && !spend(queue, task, now(queue, &now_ns))) return NULL;
  weir_lane *lane = weir_task_lane(task);
  if (lane) weir_bucket_spend(&lane->gate.bucket, &queue->key_bounds.rate, now_ns, cost_of(task));
  leave_line(task);
  task->generation = queue->adaptive.generation;
  if (!task->running) {
    task->attempts++;
    if (queue->paced_groups > 0) weir_pace_start(task);
    weir_slots_take(task);
    if (queue->loop->watched) queue->loop->host->task_event(task, WEIR_STARTED, WEIR_UNSETTLED);
  }
  return task;
}

void weir_replay_end(weir_task *task) {
  if (task->options->replay == WEIR_REPLAY_RUNNING) task->queue->running_replays--;
  task->options->replay = WEIR_NO_REPLAY;
  weir_queue_schedule(task->queue);
}

static weir_task *take_first(weir_heap *heap) {
  weir_task *task = weir_task_of(weir_heap_first(heap));
  weir_line_leave(task);
  return task;
}

/* weir_queue_next without its fast path. */
WEIR_HOT WEIR_OUT_OF_LINE static weir_task *next_by_all_rules(weir_queue *queue) {
  if (!weir_heap_empty(&queue->failing)) return take_first(&queue->failing);
  while (!weir_heap_empty(&queue->replays) && queue->running_replays < MAX_CONCURRENT_REPLAYS) {
    weir_task *task = take_first(&queue->replays);
    if (!weir_pace_allows(task)) {
      weir_pace_withhold(task);
      continue;
    }
    weir_pace_start(task);
    task->options->replay = WEIR_REPLAY_RUNNING;
    queue->running_replays++;
    return task;
  }
  if (!weir_heap_empty(&queue->returning)) admit_returning(queue);
  weir_task *task = admit(queue);
  if (!task && queue->lanes.count > 0) weir_bypass_offer(queue);
  if (!task || !task->fiber) return task;
  /* A retry. Later tasks wait their turn behind it, so that attempts begin in the line's order. */
  weir_fiber_wake(task->fiber);
  weir_list_move(&queue->loop->ready, &queue->entry.link);
  return NULL;
}

/* Whether only the slots can keep the first task from starting: the queue has one line, which is
 * sorted, and no other bound. weir_queue_next then skips `admit`, so each bound that `admit` checks
 * must make this false. */
static bool is_plain(const weir_queue *queue) {
  return !(weir_heap_bits(&queue->failing) | weir_heap_bits(&queue->replays) |
           weir_heap_bits(&queue->returning) | (uintptr_t)queue->line.root | queue->lanes.count |
           queue->quota_count | queue->paused) &&
         !weir_gate_timed(&queue->gate, &queue->bounds) && !weir_timer_running(&queue->timer);
}

/* Most starts are those of a new task in a plain queue, where only the slots can be in the way. */
weir_task *weir_queue_next(weir_queue *queue) {
  if (WEIR_UNLIKELY(!queue->line.head || !is_plain(queue))) return next_by_all_rules(queue);
  weir_task *task = weir_task_of(queue->line.head);
  int64_t slots = weir_task_slots(task);
  if (WEIR_UNLIKELY(task->fiber || slots > queue->bounds.limit - queue->gate.taken)) {
    return next_by_all_rules(queue);
  }
  if (WEIR_UNLIKELY(queue->paced_groups > 0)) {
    if (!weir_list_empty(&queue->open_groups) || !weir_pace_allows(task))
      return next_by_all_rules(queue);
    weir_pace_start(task);
  }
  weir_heap_shift_run(&queue->line);
  task->place = WEIR_NOWHERE;
  task->generation = queue->adaptive.generation;
  task->attempts++;
  take_queue_slots(queue, task, slots);
  weir_loop *loop = queue->loop;
  if (WEIR_UNLIKELY(loop->watched)) loop->host->task_event(task, WEIR_STARTED, WEIR_UNSETTLED);
  return task;
}
