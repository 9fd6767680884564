/* Time, real or virtual, and one heap of deadlines. Times are nanoseconds since the start. */
#ifndef WEIR_CLOCK_H
#define WEIR_CLOCK_H

#include "heap.h"

#define WEIR_NEVER INT64_MAX
#define WEIR_MILLISECOND INT64_C(1000000)
#define WEIR_SECOND INT64_C(1000000000)

typedef struct weir_timer weir_timer;

/* May wake, cancel and set timers; must not run a fiber. */
typedef void weir_timer_fn(weir_timer *timer);

/* A zeroed timer is stopped. */
struct weir_timer {
  weir_node node; /* ranked by deadline, then by the order of starting */
  weir_timer_fn *fire;
  bool background; /* wakes no task, so it does not rule out a deadlock */
};

typedef struct weir_clock {
  weir_heap timers;
  size_t foreground; /* running timers that may wake a task */
  int64_t started;   /* timers ever started */
  uint64_t origin_ns;
  bool is_virtual;
  int64_t virtual_ns;
  double virtual_epoch; /* Unix time at the virtual start */
} weir_clock;

/* A sum of times that stops at WEIR_NEVER. Neither is negative. */
static inline int64_t weir_time_add(int64_t a_ns, int64_t b_ns) {
  return a_ns > WEIR_NEVER - b_ns ? WEIR_NEVER : a_ns + b_ns;
}

/* The later of two times. */
static inline int64_t weir_time_latest(int64_t a_ns, int64_t b_ns) {
  return a_ns > b_ns ? a_ns : b_ns;
}

/* The nearest time to a count of nanoseconds that is not negative, at most WEIR_NEVER. */
static inline int64_t weir_time_from(double ns) {
  return ns >= (double)WEIR_NEVER ? WEIR_NEVER : (int64_t)(ns + 0.5);
}

/* Starts a real clock at 0, with no timers. */
void weir_clock_init(weir_clock *clock);

/* From now on only weir_clock_jump moves the clock. `epoch` is the Unix time of its start. */
void weir_clock_make_virtual(weir_clock *clock, double epoch);

/* Nanoseconds since the start. It never goes back. */
int64_t weir_clock_now(const weir_clock *clock);

/* Seconds since 1970, by the system's clock or the virtual one. */
double weir_clock_unix_time(const weir_clock *clock);

/* The time `delay_ns` from now. */
int64_t weir_clock_after(const weir_clock *clock, int64_t delay_ns);

/* The earliest deadline, or WEIR_NEVER. */
int64_t weir_clock_next(const weir_clock *clock);

/* Fires the timers that are due, earliest first. */
void weir_clock_fire(weir_clock *clock);

/* Moves a virtual clock to the earliest deadline. */
void weir_clock_jump(weir_clock *clock);

/* Has `fire` called at `due_ns`. A timer that is running is restarted. Never allocates. */
void weir_timer_start(weir_clock *clock, weir_timer *timer, int64_t due_ns, weir_timer_fn *fire);

/* As weir_timer_start, for a timer that wakes no task and so does not rule out a deadlock. */
void weir_timer_start_background(weir_clock *clock, weir_timer *timer, int64_t due_ns,
                                 weir_timer_fn *fire);

/* Whether the timer has been started, and has neither fired nor been stopped. */
static inline bool weir_timer_running(const weir_timer *timer) {
  return weir_node_linked(&timer->node);
}

/* Stops the timer if it is running. */
static inline void weir_timer_stop(weir_clock *clock, weir_timer *timer) {
  if (!weir_timer_running(timer)) return;
  weir_heap_remove(&clock->timers, &timer->node);
  clock->foreground -= !timer->background;
}

#endif
