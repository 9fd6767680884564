/* The scheduler. It decides what runs next; a host, such as the Lua bindings, runs it.
 * Everything in the engine belongs to the thread that runs its loop. */
#ifndef WEIR_LOOP_H
#define WEIR_LOOP_H

#include <signal.h>
#include <uv.h>

#include "queue.h"

typedef enum weir_event { WEIR_PUSHED, WEIR_STARTED, WEIR_ENDED } weir_event;

typedef struct weir_host {
  /* Runs an admitted task, on a fiber given to weir_task_begin, until it parks or finishes. */
  void (*start)(weir_loop *loop, weir_task *task);
  /* Runs a fiber that has woken, until it parks or its task finishes. */
  void (*resume)(weir_loop *loop, weir_fiber *fiber);
  /* Called between batches, with no fiber running. If `stuck`, nothing else can happen unless
   * this call wakes a fiber. */
  void (*housekeeping)(weir_loop *loop, bool stuck);

  /* The rest are called from deep inside the engine, and must not call back into it. */
  void (*finished)(weir_task *task, weir_queue *queue);
  void (*skipped)(weir_task *task, const weir_need *failed);
  /* Called only while the loop is `watched`. WEIR_ENDED comes just before the outcome is set. */
  void (*task_event)(weir_task *task, weir_event what, weir_outcome outcome);
  void (*stalled)(weir_queue *queue); /* it can start nothing more for now */
} weir_host;

struct weir_loop {
  const weir_host *host;
  weir_budget budget;
  weir_clock clock;

  weir_list ready;     /* fibers to resume, and queues that may have a task to start */
  weir_queue *turn;    /* the queue whose tasks are being started */
  weir_task *starting; /* admitted, and in the hands of the host until it has its fiber */
  int64_t credit;      /* starts left in this turn */
  int64_t turns;       /* entries that have been taken from `ready` */
  int batch_left;      /* steps until the next poll */
  volatile sig_atomic_t end_batch; /* set, even by a signal handler, to end the batch early */
  size_t parked[WEIR_WAIT_KINDS];

  weir_list queues;   /* those that have tasks */
  weir_queue spawned; /* unbounded: holds the tasks that are in no queue */
  int64_t unfinished, settled, last_id;

  weir_list cascade; /* groups and needs whose cancellation is still to be passed on */
  bool cascading;
  unsigned cancelled_ticks; /* the host's count of the time for which cancelled code has computed */

  /* See deadlock.h. */
  weir_list newly_blocked; /* fibers, since the last check */
  weir_list rechecks;      /* blocked fibers that hold slots */
  uint64_t last_mark;

  /* See shutdown.h. */
  bool draining, left_undone, out_of_grace;
  weir_timer grace;
  int64_t halted_id;   /* tasks up to this one have been told to stop */
  int64_t halted_left; /* how many of the halted tasks are unfinished */

  bool watched, polling;
  uv_loop_t uv;
  uv_timer_t alarm;  /* ends a poll at the next deadline */
  uv_async_t wakeup; /* ends a poll from a signal handler or another thread */
};

/* Sets up a loop with no tasks. `host` must outlive it. Returns 0 or a libuv error. */
int weir_loop_init(weir_loop *loop, const weir_host *host, size_t memory_cap);

/* Runs tasks until every one has finished. */
void weir_loop_run(weir_loop *loop);

/* Lets libuv finish closing handles, closes those that are left, and frees the rest. */
void weir_loop_close(weir_loop *loop);

/* Finishes the fiber's task. If the fiber may go straight on to another, that one is begun and
 * returned; else the fiber is free. */
weir_task *weir_loop_continue(weir_fiber *fiber);

/* For the end of weir_host.resume: if the loop's next step would be to resume a fiber, this takes
 * that step's place and returns the fiber. Else NULL. */
weir_fiber *weir_loop_next_fiber(weir_loop *loop);

/* Whether the running fiber is keeping other work from its turn. */
bool weir_loop_others_due(weir_loop *loop);

/* Has the loop call `housekeeping` soon. Safe in a signal handler. */
void weir_loop_wake(weir_loop *loop);

/* Keeps a poll that is under way from blocking. Call it from a libuv callback that has made
 * work. */
static inline void weir_loop_stop_polling(weir_loop *loop) {
  /* libuv runs timers before it blocks, and would block although one of them woke a fiber. */
  if (loop->polling) uv_stop(&loop->uv);
}

/* The slow path of weir_loop_cascade. Call that instead. */
void weir_loop_run_cascade(weir_loop *loop);

/* Passes cancellations on, without recursion: chains of them can be of any length. */
static inline void weir_loop_cascade(weir_loop *loop) {
  if (WEIR_UNLIKELY(!weir_list_empty(&loop->cascade)) && !loop->cascading)
    weir_loop_run_cascade(loop);
}

#endif
