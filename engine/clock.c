#include "clock.h"

#include <assert.h>
#include <time.h>

#include "list.h"

static uint64_t read_ns(clockid_t source) {
  struct timespec now;
  clock_gettime(source, &now);
  return (uint64_t)now.tv_sec * WEIR_SECOND + (uint64_t)now.tv_nsec;
}

void weir_clock_init(weir_clock *clock) {
  *clock = (weir_clock){.origin_ns = read_ns(CLOCK_MONOTONIC)};
}

void weir_clock_make_virtual(weir_clock *clock, double epoch) {
  clock->is_virtual = true;
  clock->virtual_epoch = epoch;
}

int64_t weir_clock_now(const weir_clock *clock) {
  if (clock->is_virtual) return clock->virtual_ns;
  return (int64_t)(read_ns(CLOCK_MONOTONIC) - clock->origin_ns);
}

double weir_clock_unix_time(const weir_clock *clock) {
  if (clock->is_virtual) return clock->virtual_epoch + (double)clock->virtual_ns / WEIR_SECOND;
  return (double)read_ns(CLOCK_REALTIME) / WEIR_SECOND;
}

int64_t weir_clock_after(const weir_clock *clock, int64_t delay_ns) {
  return weir_time_add(weir_clock_now(clock), delay_ns);
}

int64_t weir_clock_next(const weir_clock *clock) {
  const weir_node *first = weir_heap_first(&clock->timers);
  return first ? first->rank.major : WEIR_NEVER;
}

void weir_clock_fire(weir_clock *clock) {
  if (weir_heap_empty(&clock->timers)) return;
  int64_t now_ns = weir_clock_now(clock);
  while (weir_clock_next(clock) <= now_ns) {
    weir_timer *timer = weir_container_of(weir_heap_first(&clock->timers), weir_timer, node);
    weir_timer_stop(clock, timer);
    timer->fire(timer);
  }
}

void weir_clock_jump(weir_clock *clock) {
  assert(clock->is_virtual && weir_clock_next(clock) != WEIR_NEVER);
  clock->virtual_ns = weir_time_latest(clock->virtual_ns, weir_clock_next(clock));
}

static void start(weir_clock *clock, weir_timer *timer, int64_t due_ns, bool background) {
  weir_timer_stop(clock, timer);
  timer->background = background;
  clock->foreground += !background;
  weir_heap_insert(&clock->timers, &timer->node, (weir_rank){due_ns, clock->started++});
}

void weir_timer_start(weir_clock *clock, weir_timer *timer, int64_t due_ns, weir_timer_fn *fire) {
  timer->fire = fire;
  start(clock, timer, due_ns, false);
}

void weir_timer_start_background(weir_clock *clock, weir_timer *timer, int64_t due_ns,
                                 weir_timer_fn *fire) {
  timer->fire = fire;
  start(clock, timer, due_ns, true);
}
