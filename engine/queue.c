#include "queue.h"

#include <assert.h>

#include "admission.h"
#include "bypass.h"
#include "loop.h"

void weir_queue_init(weir_queue *queue, weir_loop *loop) {
  const weir_bounds none = {.limit = WEIR_UNBOUNDED, .rate.burst = 1};
  *queue = (weir_queue){
      .entry.kind = WEIR_ENTRY_QUEUE,
      .loop = loop,
      .bounds = none,
      .key_bounds = none,
      .capacity = WEIR_UNBOUNDED,
      .max_bytes = WEIR_UNBOUNDED,
  };
  weir_list_init(&queue->open_groups);
  weir_list_init(&queue->blocked_holders);
  weir_list_init(&queue->tasks);
  weir_list_init(&queue->producers);
  weir_list_init(&queue->keyless_producers);
  weir_list_init(&queue->awaited_lanes);
  weir_list_init(&queue->unshifters);
  weir_list_init(&queue->joiners);
}

void weir_queue_free(weir_queue *queue) {
  assert(queue->unfinished == 0);
  weir_lanes_free(queue);
  for (size_t i = 0; i < queue->quota_count; i++) {
    weir_quota_free(&queue->quotas[i], &queue->loop->budget);
  }
  queue->quota_count = 0;
}

void weir_queue_set_limit(weir_queue *queue, int64_t min, int64_t max) {
  queue->adaptive = (weir_adaptive){.min = min, .max = min < max ? max : 0};
  queue->bounds.limit = min;
  weir_queue_schedule(queue);
}

void weir_queue_set_rate(weir_queue *queue, double per_second, double burst) {
  weir_clock *clock = &queue->loop->clock;
  weir_rate rate = weir_rate_make(clock, per_second, burst);
  weir_bucket_convert(&queue->gate.bucket, &queue->bounds.rate, &rate, weir_clock_now(clock));
  queue->bounds.rate = rate;
  if (queue->key_bounds.rate.burst != burst) {
    queue->key_bounds.rate.burst = burst;
    weir_lanes_refresh(queue);
  }
  weir_queue_schedule(queue);
}

static void end_pause(weir_task *task) {
  weir_fiber *fiber = task->fiber;
  if (!fiber || !fiber->wait.ends_on_resume || !weir_timer_running(&fiber->timer)) return;
  weir_clock *clock = &fiber->loop->clock;
  weir_timer_start(clock, &fiber->timer, weir_clock_now(clock), fiber->timer.fire);
}

void weir_queue_end_holds(weir_queue *queue) {
  if (!queue->has_holds) return;
  queue->has_holds = false;
  queue->gate.held_until_ns = 0;
  weir_lanes_end_holds(queue);
  weir_list_each (link, &queue->tasks) end_pause(weir_container_of(link, weir_task, link));
  weir_queue_schedule(queue);
}

void weir_queue_set_paused(weir_queue *queue, bool paused) {
  queue->paused = paused;
  weir_queue_schedule(queue);
}

/* Tasks that began before the last halving say nothing about the present limit. */
static bool adapts_to(const weir_queue *queue, const weir_task *task) {
  return queue->adaptive.max != 0 && task->generation == queue->adaptive.generation;
}

WEIR_OUT_OF_LINE static void grow(weir_queue *queue) {
  weir_adaptive *adaptive = &queue->adaptive;
  if (queue->bounds.limit == adaptive->max) return;
  if (adaptive->halved && ++adaptive->successes < queue->bounds.limit) return;
  adaptive->successes = 0;
  queue->bounds.limit++;
  weir_queue_schedule(queue);
}

void weir_queue_back_off(weir_queue *queue, const weir_task *task) {
  if (!adapts_to(queue, task)) return;
  weir_adaptive *adaptive = &queue->adaptive;
  int64_t half = queue->bounds.limit / 2;
  queue->bounds.limit = half > adaptive->min ? half : adaptive->min;
  adaptive->successes = 0;
  adaptive->generation++;
  adaptive->halved = true;
}

void weir_queue_close(weir_queue *queue) {
  queue->closed = true;
  weir_fiber_wake_all(&queue->producers);
}

static void cancel_task(weir_list *link) {
  weir_task_cancel(weir_container_of(link, weir_task, link), WEIR_REASON_CANCELLED);
}

WEIR_OUT_OF_LINE void weir_queue_cancel(weir_queue *queue) {
  if (queue->cancelled) return;
  queue->cancelled = true;
  weir_queue_close(queue);
  weir_list_visit(&queue->tasks, cancel_task);
}

static bool has_room(const weir_queue *queue, const weir_task *task) {
  int64_t waiting = weir_queue_waiting(queue);
  if (waiting >= queue->capacity || !weir_queue_fits_bytes(queue, task)) return false;
  return !weir_budget_tight(&queue->loop->budget) || waiting == 0;
}

bool weir_queue_full(const weir_queue *queue, const weir_task *task) {
  return queue->invited || !weir_list_empty(&queue->producers) || !has_room(queue, task);
}

static bool bypass(weir_queue *queue, weir_task *task) {
  task->bypassed = weir_bypass_allows(queue, task);
  queue->bypassed += task->bypassed;
  return task->bypassed;
}

WEIR_OUT_OF_LINE bool weir_queue_bypass(weir_queue *queue, weir_task *task) {
  return weir_bypass_is_next(queue, task) && bypass(queue, task);
}

bool weir_queue_overfull(const weir_queue *queue) {
  int64_t waiting = weir_queue_waiting(queue);
  return waiting > queue->capacity ||
         (queue->bytes > queue->max_bytes && queue->unfinished - queue->withheld > 1) ||
         (waiting > 1 && weir_budget_tight(&queue->loop->budget));
}

static void await(weir_queue *queue, weir_fiber *fiber, const char *label, weir_list *place) {
  weir_fiber_park(fiber, WEIR_WAIT_QUEUE, label, place);
  fiber->wait.subject = queue;
}

void weir_queue_await_room(weir_queue *queue, weir_fiber *fiber, weir_task *task, bool again) {
  await(queue, fiber, "room in", again ? queue->producers.next : &queue->producers);
  fiber->wait.task = task;
  fiber->wait.ends_on_drain = task->from_main;
  weir_bypass_register(queue, fiber, again);
}

bool weir_queue_claim_room(weir_queue *queue, weir_fiber *fiber, bool wanted) {
  weir_task *task = fiber->wait.task;
  if (queue->invited == fiber) queue->invited = NULL;
  weir_bypass_deregister(queue, fiber);
  return wanted && (has_room(queue, task) || bypass(queue, task));
}

void weir_queue_invite(weir_queue *queue, weir_fiber *producer) {
  queue->invited = producer;
  weir_fiber_wake(producer);
}

WEIR_OUT_OF_LINE static void offer_room(weir_queue *queue) {
  if (!weir_list_empty(&queue->unshifters) && !weir_queue_overfull(queue)) {
    weir_fiber_wake_all(&queue->unshifters);
  }
  if (queue->invited || weir_list_empty(&queue->producers)) return;
  weir_fiber *first = weir_fiber_of(queue->producers.next);
  if (has_room(queue, first->wait.task)) weir_queue_invite(queue, first);
}

void weir_queue_offer_room(weir_queue *queue) {
  bool has_uninvited = !queue->invited && !weir_list_empty(&queue->producers);
  if (WEIR_UNLIKELY(has_uninvited || !weir_list_empty(&queue->unshifters))) offer_room(queue);
}

void weir_queue_await_shrinking(weir_queue *queue, weir_fiber *fiber) {
  await(queue, fiber, "room in", &queue->unshifters);
}

void weir_queue_await_empty(weir_queue *queue, weir_fiber *fiber) {
  await(queue, fiber, "the tasks of", &queue->joiners);
}

void weir_queue_add(weir_queue *queue, weir_task *task) {
  if (WEIR_UNLIKELY(queue->unfinished++ == 0)) weir_list_append(&queue->loop->queues, &queue->link);
  queue->submitted++;
  queue->loop->unfinished++;
  queue->bytes += task->bytes;
  task->queue = queue;
  weir_list_append(&queue->tasks, &task->link);
}

void weir_queue_settle(weir_queue *queue, const weir_task *task, weir_outcome outcome) {
  if (WEIR_UNLIKELY(task->retried)) {
    queue->retried++;
  } else {
    queue->settled[outcome]++;
  }
  if (outcome == WEIR_SUCCEEDED) {
    if (WEIR_UNLIKELY(adapts_to(queue, task)) && task->attempts > 0) grow(queue);
  } else if (outcome == WEIR_FAILED) {
    if (queue->stop_on_failure) weir_queue_cancel(queue);
  } else if (task->reason == WEIR_REASON_DRAINED) {
    queue->left_undone = queue->loop->left_undone = true;
  }
}

/* Nothing in the loop points at a queue without tasks, so its owner may drop it. */
static void go_idle(weir_queue *queue) {
  weir_loop *loop = queue->loop;
  weir_list_remove(&queue->link);
  weir_list_remove(&queue->entry.link);
  weir_timer_stop(&loop->clock, &queue->timer);
  if (loop->turn == queue) loop->turn = NULL;
  if (loop->watched) loop->host->stalled(queue);
  weir_fiber_wake_all(&queue->joiners);
}

WEIR_OUT_OF_LINE static void end_bypass(weir_queue *queue) {
  queue->bypassed--;
  weir_queue_schedule(queue);
}

WEIR_OUT_OF_LINE static void on_no_tasks_left(weir_queue *queue) {
  if (queue->unfinished == 0) {
    go_idle(queue);
  } else {
    weir_queue_schedule(queue); /* admission finds out whether it is done */
  }
}

void weir_queue_remove(weir_queue *queue, weir_task *task) {
  weir_list_remove(&task->link);
  task->queue = NULL;
  queue->bytes -= task->bytes;
  if (WEIR_UNLIKELY(task->bypassed)) end_bypass(queue);
  queue->loop->unfinished--;
  if (WEIR_UNLIKELY(--queue->unfinished == queue->withheld)) on_no_tasks_left(queue);
  weir_queue_offer_room(queue);
}
