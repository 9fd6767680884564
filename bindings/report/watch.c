#include "watch.h"

#include <string.h>

#include "bindings/base/fields.h"
#include "events.h"

/* Consecutive pushes to one queue are timed in rounds of PUSHES_IN_ROUND. If a round took less than
 * RAPID_ROUND_NS, all pushes of the next share one reading of the clock. */
enum { PUSHES_IN_ROUND = 8, RAPID_ROUND_NS = 16000 };

static WEIR_OUT_OF_LINE void start_metering(runtime *rt, metering *self, const queue *owner) {
  self->meter = meter_named(report_floor_of(rt)->watch.meters, owner ? owner->name : "(spawned)");
  self->held_since_ns = weir_clock_now(&rt->loop.clock);
}

static inline metering *metering_of(runtime *rt, weir_queue *core) {
  queue *owner = queue_of(core);
  metering *self = owner ? &owner->metering : &report_floor_of(rt)->watch.spawned;
  if (!self->meter) start_metering(rt, self, owner);
  return self;
}

void watch_queue(weir_queue *core) {
  if (!queue_of(core)) return;
  metering *self = metering_of(runtime_of_loop(core->loop), core);
  bottleneck held_by = bottleneck_of(core);
  if ((int)held_by != self->held_by || core->unfinished == 0)
    metering_change(self, held_by, weir_clock_now(&core->loop->clock));
}

/* Reading the clock for all three events would add a third to the time of a short task. So the
 * functions below share readings within one step of the loop, where that changes no total much. */

static bool is_of_this_step(const runtime *rt, const reading *last) {
  return last->may_be_shared && last->step == rt->loop.batch_left;
}

/* A shared reading is too early if the script computes in the middle of a round. That adds little
 * error: no task starts during a run of pushes, so the earlier ones really do wait that long. */
static int64_t time_of_push(runtime *rt, const weir_queue *core) {
  reading *last = &report_floor_of(rt)->watch.reading;
  if (!is_of_this_step(rt, last) || last->fed != core) {
    *last = (reading){.may_be_shared = true, .step = rt->loop.batch_left, .fed = core};
  }
  bool begins_round = last->pushes++ % PUSHES_IN_ROUND == 0;
  if (!begins_round && last->is_rapid) return last->now_ns;
  last->now_ns = weir_clock_now(&rt->loop.clock);
  if (begins_round) {
    last->is_rapid = last->pushes > 1 && last->now_ns - last->round_began_ns < RAPID_ROUND_NS &&
                     !events_wanted(rt, EVENT_PUSH);
    last->round_began_ns = last->now_ns;
  }
  return last->now_ns;
}

/* A runner goes from the end of one task straight to the start of the next. */
static int64_t time_of_start(runtime *rt) {
  reading *last = &report_floor_of(rt)->watch.reading;
  bool shares = is_of_this_step(rt, last) && !last->fed;
  last->may_be_shared = false;
  return shares ? last->now_ns : weir_clock_now(&rt->loop.clock);
}

static int64_t time_of_end(runtime *rt, weir_outcome outcome) {
  reading *last = &report_floor_of(rt)->watch.reading;
  last->now_ns = weir_clock_now(&rt->loop.clock);
  last->step = rt->loop.batch_left;
  last->fed = NULL;
  last->may_be_shared = outcome == WEIR_SUCCEEDED; /* reporting a failure takes time */
  return last->now_ns;
}

/* Ends the task's stretch of waiting or running, and returns how long that was. */
static int64_t end_stretch(weir_task *subject, int64_t now_ns, histogram *into) {
  int64_t lasted_ns = now_ns - subject->since_ns;
  histogram_add(into, lasted_ns);
  subject->since_ns = now_ns;
  return lasted_ns;
}

static WEIR_OUT_OF_LINE WEIR_HOT void note_push(runtime *rt, weir_task *subject) {
  weir_queue *core = subject->queue;
  metering *own = metering_of(rt, core);
  int64_t now_ns = subject->since_ns = time_of_push(rt, core);
  /* If it gets into the line, a start or a stall follows at once. */
  if (core->unfinished == 1 && queue_of(core)) metering_change(own, BOTTLENECK_OTHER, now_ns);
  if (!events_wanted(rt, EVENT_PUSH)) return;
  events_add(rt, subject, (event_facts){EVENT_PUSH, now_ns, .lasted_ns = -1});
}

static WEIR_OUT_OF_LINE WEIR_HOT void note_start(runtime *rt, weir_task *subject) {
  metering *own = metering_of(rt, subject->queue);
  int64_t now_ns = time_of_start(rt);
  int64_t waited_ns = end_stretch(subject, now_ns, &((meter *)own->meter)->wait);
  bottleneck held_by = queue_of(subject->queue) ? bottleneck_of(subject->queue) : BOTTLENECK_NONE;
  if ((int)held_by != own->held_by) metering_change(own, held_by, now_ns);
  if (!events_wanted(rt, EVENT_START)) return;
  events_add(rt, subject, (event_facts){EVENT_START, now_ns, .lasted_ns = waited_ns});
}

static WEIR_OUT_OF_LINE WEIR_HOT void note_end(runtime *rt, weir_task *subject,
                                               weir_outcome outcome) {
  meter *totals = metering_of(rt, subject->queue)->meter;
  int64_t now_ns = time_of_end(rt, outcome);
  int64_t ran_ns = subject->running ? end_stretch(subject, now_ns, &totals->run) : -1;
  subject->since_ns = now_ns;
  bool reused = outcome == WEIR_SUCCEEDED && subject->attempts == 0;
  totals->reused += reused;
  totals->ended[outcome]++;
  if (!events_wanted(rt, (event_kind)outcome)) return;
  events_add(rt, subject, (event_facts){(event_kind)outcome, now_ns, ran_ns, .reused = reused});
}

WEIR_OUT_OF_LINE void watch_task(weir_task *subject, weir_event what, weir_outcome outcome) {
  runtime *rt = runtime_of_loop(subject->queue->loop);
  if (subject->unwatched) {
    watch_note_time_passing(rt);
  } else if (what == WEIR_PUSHED) {
    note_push(rt, subject);
  } else if (what == WEIR_STARTED) {
    note_start(rt, subject);
  } else {
    note_end(rt, subject, outcome);
  }
}

void watch_retry(lua_State *L, int error, int64_t pause_ns, bool whole) {
  runtime *rt = runtime_of(L);
  weir_task *subject = rt->current->fiber.task;
  meter *totals = metering_of(rt, subject->queue)->meter;
  event_facts facts = {EVENT_RETRY, weir_clock_now(&rt->loop.clock), .lasted_ns = -1};
  if (whole) facts.lasted_ns = end_stretch(subject, facts.now_ns, &totals->run);
  facts.pause_ns = pause_ns;
  facts.in_step = !whole;
  totals->retried++;
  if (events_wanted(rt, EVENT_RETRY)) events_add_error(L, subject, facts, error);
}

void watch_skip(weir_task *subject) {
  weir_loop *loop = subject->queue->loop;
  if (!loop->watched || subject->unwatched) return;
  metering *own = metering_of(runtime_of_loop(loop), subject->queue);
  own->skipped++;
  ((meter *)own->meter)->skipped++;
}

void watch_secondary_failure(lua_State *L, int error) {
  runtime *rt = runtime_of(L);
  event_facts facts = {EVENT_ERROR, weir_clock_now(&rt->loop.clock), .lasted_ns = -1};
  if (events_wanted(rt, EVENT_ERROR)) events_add_error(L, rt->current->fiber.task, facts, error);
}

void watch_remember(lua_State *L) {
  runtime *rt = runtime_of(L);
  const meter *totals = metering_of(rt, &((queue *)lua_touserdata(L, -1))->core)->meter;
  shared_push(L, LATEST_QUEUES);
  lua_pushvalue(L, -2);
  lua_rawseti(L, -2, totals - report_floor_of(rt)->watch.meters->list + 1);
  lua_pop(L, 1);
}

int watch_start(lua_State *L) {
  runtime *rt = runtime_of(L);
  if (rt->loop.watched) return 0;
  lua_createtable(L, MAX_METERS, 1);
  meters *all = memset(lua_newuserdatauv(L, sizeof *all, 0), 0, sizeof *all);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &report_floor_of(rt)->watch);
  set_text(L, "__mode", "v");
  lua_pushvalue(L, -1);
  lua_setmetatable(L, -2);
  shared_set(L, LATEST_QUEUES);
  report_floor_of(rt)->watch.meters = all;
  rt->loop.watched = true;
  int64_t now_ns = weir_clock_now(&rt->loop.clock);
  weir_list_each (link, &rt->loop.queues) {
    weir_queue *core = weir_container_of(link, weir_queue, link);
    metering_of(rt, core);
    watch_queue(core);
    weir_list_each (member, &core->tasks)
      weir_container_of(member, weir_task, link)->since_ns = now_ns;
  }
  shared_push(L, DEFAULT_QUEUE);
  watch_remember(L);
  return 0;
}
