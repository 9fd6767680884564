#include "bypass.h"

#include "admission.h"
#include "loop.h"

static bool is_postponed(const weir_task *task) {
  const weir_task_options *options = task->options;
  return options && (options->need_count > 0 || (options->timing && options->timing->delay_ns > 0));
}

/* Whether a slot is free that no task in line is about to take. */
static bool has_idle_slot(const weir_queue *queue) {
  if (queue->paused || queue->lanes.count == 0) return false;
  if (!weir_heap_empty(&queue->line) || !weir_heap_empty(&queue->returning)) return false;
  return queue->lanes.open < queue->bounds.limit - queue->gate.taken;
}

/* The check of the capacity bounds a queue that has no limit. */
static bool is_within_bounds(const weir_queue *queue) {
  return queue->bypassed < queue->bounds.limit &&
         queue->bypassed - queue->running < queue->capacity;
}

static bool has_memory_for(const weir_queue *queue, const weir_task *task) {
  return !weir_budget_tight(&queue->loop->budget) && weir_queue_fits_bytes(queue, task);
}

/* Small tasks must not keep out a large one that waits for bytes. */
static bool may_overtake(const weir_queue *queue) {
  return weir_list_empty(&queue->producers) ||
         weir_queue_fits_bytes(queue, weir_fiber_of(queue->producers.next)->wait.task);
}

/* When the key would let `task` start: 0 for now, and WEIR_NEVER if that is no matter of time. */
static int64_t key_due(weir_lane *lane, const weir_task *task) {
  const weir_bounds *bounds = &lane->queue->key_bounds;
  if (!weir_heap_empty(&lane->line) || !weir_heap_empty(&lane->returning) ||
      !weir_gate_fits(&lane->gate, bounds, weir_task_slots(task))) {
    return WEIR_NEVER;
  }
  if (!weir_gate_timed(&lane->gate, bounds)) return 0;
  int64_t now_ns = weir_clock_now(&lane->queue->loop->clock);
  int64_t due_ns = weir_gate_due(&lane->gate, bounds, now_ns, task->options->cost);
  return due_ns > now_ns ? due_ns : 0;
}

bool weir_bypass_allows(weir_queue *queue, const weir_task *task) {
  if (!has_idle_slot(queue) || !is_within_bounds(queue) || is_postponed(task)) return false;
  weir_lane *lane = weir_task_lane(task);
  return has_memory_for(queue, task) && (!lane || key_due(lane, task) == 0);
}

static weir_list *producers_like(weir_queue *queue, const weir_task *task) {
  weir_lane *lane = weir_task_lane(task);
  return lane ? &lane->producers : &queue->keyless_producers;
}

bool weir_bypass_is_next(weir_queue *queue, const weir_task *task) {
  return weir_list_empty(producers_like(queue, task)) && may_overtake(queue);
}

static void look_again(weir_queue *queue, const weir_task *task) {
  weir_lane *lane = weir_task_lane(task);
  if (lane && weir_heap_empty(&lane->line)) weir_lane_refresh(lane);
  if (queue->lanes.count > 0) weir_queue_schedule(queue);
}

void weir_bypass_register(weir_queue *queue, weir_fiber *producer, bool again) {
  const weir_task *task = producer->wait.task;
  if (is_postponed(task)) return;
  weir_list *others = producers_like(queue, task);
  weir_list_append(again ? others->next : others, &producer->by_key);
  look_again(queue, task);
}

void weir_bypass_deregister(weir_queue *queue, weir_fiber *producer) {
  const weir_task *task = producer->wait.task;
  weir_lane *lane = weir_task_lane(task);
  weir_list_remove(&producer->by_key);
  if (lane) weir_list_remove(&lane->awaited);
  look_again(queue, task);
}

static weir_fiber *first_of(const weir_list *producers) {
  return weir_container_of(producers->next, weir_fiber, by_key);
}

/* A lane that is passed over comes back with its next refresh. */
static weir_fiber *find_startable(weir_queue *queue) {
  const weir_list *keyless = &queue->keyless_producers;
  if (!weir_list_empty(keyless) && has_memory_for(queue, first_of(keyless)->wait.task)) {
    return first_of(keyless);
  }
  while (!weir_list_empty(&queue->awaited_lanes)) {
    weir_lane *lane = weir_container_of(queue->awaited_lanes.next, weir_lane, awaited);
    int64_t due_ns = key_due(lane, first_of(&lane->producers)->wait.task);
    if (due_ns == 0) return first_of(&lane->producers);
    weir_list_remove(&lane->awaited);
    if (due_ns != WEIR_NEVER) weir_lane_block(lane, due_ns);
  }
  return NULL;
}

WEIR_OUT_OF_LINE void weir_bypass_offer(weir_queue *queue) {
  if (queue->invited || !has_idle_slot(queue) || !is_within_bounds(queue)) return;
  weir_fiber *producer = find_startable(queue);
  if (!producer || !weir_fiber_parked(producer) || !may_overtake(queue)) return;
  if (has_memory_for(queue, producer->wait.task)) weir_queue_invite(queue, producer);
}
