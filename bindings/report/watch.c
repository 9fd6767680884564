#include "watch.h"

#include <string.h>

#include "bindings/base/fields.h"
#include "events.h"

static metering *metering_of(runtime *rt, weir_queue *core) {
  queue *owner = queue_of(core);
  metering *self = owner ? &owner->metering : &report_floor_of(rt)->watch.spawned;
  if (!self->meter) {
    self->meter = meter_named(report_floor_of(rt)->watch.meters, owner ? owner->name : "(spawned)");
    self->held_since_ns = weir_clock_now(&rt->loop.clock);
  }
  return self;
}

void watch_queue(weir_queue *core) {
  if (!queue_of(core)) return;
  metering *self = metering_of(runtime_of_loop(core->loop), core);
  bottleneck held_by = bottleneck_of(core);
  if ((int)held_by != self->held_by || core->unfinished == 0)
    metering_change(self, held_by, weir_clock_now(&core->loop->clock));
}

/* Ends the task's stretch of waiting or running. */
static event_facts mark(weir_task *subject, event_kind kind, histogram *into) {
  event_facts facts = {.kind = kind, .lasted_ns = -1};
  facts.now_ns = weir_clock_now(&subject->queue->loop->clock);
  if (into) histogram_add(into, facts.lasted_ns = facts.now_ns - subject->since_ns);
  subject->since_ns = facts.now_ns;
  return facts;
}

WEIR_OUT_OF_LINE void watch_task(weir_task *subject, weir_event what, weir_outcome outcome) {
  if (subject->unwatched) return;
  weir_queue *core = subject->queue;
  runtime *rt = runtime_of_loop(core->loop);
  metering *own = metering_of(rt, core);
  meter *totals = own->meter;
  event_facts facts;
  if (what == WEIR_PUSHED) {
    facts = mark(subject, EVENT_PUSH, NULL);
    /* If it gets into the line, a start or a stall follows at once. */
    if (core->unfinished == 1 && queue_of(core))
      metering_change(own, BOTTLENECK_OTHER, facts.now_ns);
  } else if (what == WEIR_STARTED) {
    facts = mark(subject, EVENT_START, &totals->wait);
    if (queue_of(core)) metering_change(own, bottleneck_of(core), facts.now_ns);
  } else {
    facts = mark(subject, (event_kind)outcome, subject->running ? &totals->run : NULL);
    facts.reused = outcome == WEIR_SUCCEEDED && subject->attempts == 0;
    totals->reused += facts.reused;
    totals->ended[outcome]++;
  }
  if (events_wanted(rt, facts.kind)) events_add(rt, subject, facts);
}

void watch_retry(lua_State *L, int error, int64_t pause_ns, bool whole) {
  runtime *rt = runtime_of(L);
  weir_task *subject = rt->current->fiber.task;
  meter *totals = metering_of(rt, subject->queue)->meter;
  event_facts facts = {EVENT_RETRY, weir_clock_now(&rt->loop.clock), .lasted_ns = -1};
  if (whole) facts = mark(subject, EVENT_RETRY, &totals->run);
  facts.pause_ns = pause_ns;
  facts.in_step = !whole;
  totals->retried++;
  if (events_wanted(rt, EVENT_RETRY)) events_add_error(L, subject, facts, error);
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
