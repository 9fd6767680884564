#include "loop.h"

#include <poll.h>
#include <unistd.h>

#include "admission.h"
#include "deadlock.h"
#include "group.h"
#include "shutdown.h"

/* Steps between polls: enough to make a poll's cost vanish, and over in a fraction of a
 * millisecond unless tasks are slow, in which case the host sets `end_batch`. */
enum { BATCH = 1024 };

enum { SPARE_BYTES = 16 << 20 };

static void on_alarm(uv_timer_t *alarm) { uv_stop(alarm->loop); }

int weir_loop_init(weir_loop *loop, const weir_host *host, size_t memory_cap) {
  *loop = (weir_loop){.host = host};
  weir_budget_init(&loop->budget, memory_cap);
  weir_clock_init(&loop->clock);
  weir_list_init(&loop->ready);
  weir_list_init(&loop->queues);
  weir_list_init(&loop->cascade);
  weir_list_init(&loop->newly_blocked);
  weir_list_init(&loop->rechecks);
  weir_queue_init(&loop->spawned, loop);
  int status = uv_loop_init(&loop->uv);
  if (status < 0) {
    if (uv_backend_fd(&loop->uv) > 0) close(uv_backend_fd(&loop->uv)); /* older versions leave it */
    return status;
  }
  status = uv_async_init(&loop->uv, &loop->wakeup, NULL);
  if (status < 0) {
    uv_loop_close(&loop->uv);
    return status;
  }
  return uv_timer_init(&loop->uv, &loop->alarm);
}

static void close_handle(uv_handle_t *handle, void *unused) {
  (void)unused;
  if (!uv_is_closing(handle)) uv_close(handle, NULL);
}

void weir_loop_close(weir_loop *loop) {
  uv_walk(&loop->uv, close_handle, NULL);
  uv_run(&loop->uv, UV_RUN_DEFAULT);
  uv_loop_close(&loop->uv);
  weir_queue_free(&loop->spawned);
  weir_budget_close(&loop->budget);
}

static bool has_work(const weir_loop *loop) { return loop->turn || !weir_list_empty(&loop->ready); }

static bool batch_over(const weir_loop *loop) { return loop->batch_left <= 0 || loop->end_batch; }

/* A turn starts no more tasks than were waiting at its beginning, so that a queue which feeds
 * itself cannot starve the rest. */
static void start_next_of_turn(weir_loop *loop) {
  weir_queue *queue = loop->turn;
  weir_task *task = NULL;
  if (loop->credit-- > 0) {
    task = weir_queue_next(queue);
  } else {
    weir_queue_schedule(queue);
  }
  if (task) {
    loop->starting = task;
    loop->host->start(loop, task);
    loop->starting = NULL; /* in case it has failed for lack of a fiber */
  } else {
    loop->turn = NULL;
    if (loop->watched) loop->host->stalled(queue);
  }
}

static void step(weir_loop *loop) {
  if (loop->turn) {
    start_next_of_turn(loop);
    return;
  }
  weir_entry *entry = weir_container_of(weir_list_shift(&loop->ready), weir_entry, link);
  loop->turns++;
  if (entry->kind == WEIR_ENTRY_FIBER) {
    loop->credit = 1; /* its slot, should its task finish */
    loop->host->resume(loop, weir_container_of(entry, weir_fiber, entry));
  } else {
    loop->turn = weir_container_of(entry, weir_queue, entry);
    loop->credit = loop->turn->unfinished - loop->turn->running + 1;
  }
}

weir_task *weir_loop_continue(weir_fiber *fiber) {
  weir_loop *loop = fiber->loop;
  weir_queue *queue = fiber->task->queue;
  bool awaited = weir_task_finish(fiber->task);
  /* Fibers that awaited the finished task run first, unless the queue was ready before them. */
  if ((awaited && !loop->turn) || loop->credit <= 0 || batch_over(loop)) return NULL;
  weir_task *task = weir_queue_next(queue);
  if (!task) return NULL;
  loop->credit--;
  loop->batch_left--;
  weir_task_begin(task, fiber);
  return task;
}

weir_fiber *weir_loop_next_fiber(weir_loop *loop) {
  weir_entry *entry = weir_container_of(loop->ready.next, weir_entry, link);
  if (loop->turn || weir_list_empty(&loop->ready) || entry->kind != WEIR_ENTRY_FIBER ||
      loop->batch_left <= 1 || loop->end_batch) {
    return NULL;
  }
  weir_list_shift(&loop->ready);
  loop->batch_left--;
  loop->turns++;
  loop->credit = 1;
  return weir_container_of(entry, weir_fiber, entry);
}

static void poll_once(weir_loop *loop, uv_run_mode mode) {
  loop->polling = true;
  uv_run(&loop->uv, mode);
  loop->polling = false;
}

/* libuv's timers count whole milliseconds and can be early; the caller checks the clock again. */
static void sleep_until(weir_loop *loop, int64_t due_ns) {
  weir_slabs *slabs = &loop->budget.slabs;
  if (slabs->idle_bytes > 2 * loop->budget.used + SPARE_BYTES)
    weir_slabs_trim(slabs); /* a burst of allocations is over */
  if (due_ns != WEIR_NEVER) {
    int64_t left_ns = due_ns - weir_clock_now(&loop->clock);
    if (left_ns <= 0) {
      poll_once(loop, UV_RUN_NOWAIT);
      return;
    }
    uv_update_time(&loop->uv);
    uv_timer_start(&loop->alarm, on_alarm, (uint64_t)(left_ns - 1) / WEIR_MILLISECOND + 1, 0);
  }
  poll_once(loop, UV_RUN_ONCE);
  uv_timer_stop(&loop->alarm);
}

static void idle(weir_loop *loop) {
  weir_clock *clock = &loop->clock;
  if (weir_loop_wind_down(loop)) return;
  bool timers_left =
      clock->foreground > 0 && (!clock->is_virtual || weir_clock_next(clock) != WEIR_NEVER);
  if (loop->parked[WEIR_WAIT_OPERATION] > 0) {
    sleep_until(loop, clock->is_virtual ? WEIR_NEVER : weir_clock_next(clock));
  } else if (!timers_left) {
    loop->host->housekeeping(loop, true);
    if (!has_work(loop)) weir_loop_break_deadlock(loop);
  } else if (clock->is_virtual) {
    weir_clock_jump(clock);
  } else {
    sleep_until(loop, weir_clock_next(clock));
  }
}

void weir_loop_run(weir_loop *loop) {
  bool owes_poll = false;
  while (loop->unfinished > 0) {
    loop->end_batch = 0;
    loop->host->housekeeping(loop, false);
    weir_clock_fire(&loop->clock);
    weir_loop_halt_late_tasks(loop);
    weir_deadlock_check(loop);
    if (!has_work(loop)) {
      if (loop->unfinished > 0) idle(loop);
      owes_poll = false;
      continue;
    }
    if (owes_poll) poll_once(loop, UV_RUN_NOWAIT);
    owes_poll = true;
    loop->batch_left = BATCH;
    do {
      step(loop);
      loop->batch_left--;
    } while (has_work(loop) && !batch_over(loop));
  }
}

static bool might_start(const weir_queue *queue) {
  return (weir_queue_waiting(queue) > 0 || !weir_list_empty(&queue->open_groups)) &&
         !queue->paused && weir_gate_fits(&queue->gate, &queue->bounds, 1);
}

bool weir_loop_others_due(weir_loop *loop) {
  if (loop->turn && might_start(loop->turn)) return true;
  weir_list_each (link, &loop->ready) {
    weir_entry *entry = weir_container_of(link, weir_entry, link);
    if (entry->kind == WEIR_ENTRY_FIBER) return true;
    if (might_start(weir_container_of(entry, weir_queue, entry))) return true;
  }
  struct pollfd backend = {.fd = uv_backend_fd(&loop->uv), .events = POLLIN};
  return loop->parked[WEIR_WAIT_OPERATION] > 0 && poll(&backend, 1, 0) > 0;
}

void weir_loop_wake(weir_loop *loop) {
  loop->end_batch = 1;
  uv_async_send(&loop->wakeup);
}

WEIR_OUT_OF_LINE void weir_loop_run_cascade(weir_loop *loop) {
  loop->cascading = true;
  for (weir_list *link; (link = weir_list_shift(&loop->cascade));) {
    weir_entry *entry = weir_container_of(link, weir_entry, link);
    if (entry->kind == WEIR_ENTRY_GROUP) {
      weir_group_cancel_members(weir_container_of(entry, weir_group, entry));
    } else {
      weir_task_cancel(weir_container_of(entry, weir_need, entry)->dependent,
                       WEIR_REASON_CANCELLED);
    }
  }
  loop->cascading = false;
}
