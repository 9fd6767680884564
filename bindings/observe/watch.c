#include "watch.h"

#include <string.h>

#include "bindings/queue/push.h"
#include "bindings/queue/queue.h"
#include "bindings/runtime/bundled.h"
#include "bindings/runtime/fields.h"
#include "bindings/task/task.h"
#include "bindings/task/worker.h"
#include "events.h"
#include "screen.h"
#include "snapshot.h"

enum { TICK_MS = 100, PROGRESS_AFTER_MS = 1000 };

static metering *metering_of(runtime *rt, weir_queue *core) {
  queue *owner = queue_of(core);
  metering *self = owner ? &owner->metering : &rt->watch.spawned;
  if (!self->meter) {
    self->meter = meter_named(rt->watch.meters, owner ? owner->name : "(spawned)");
    self->held_since_ns = weir_clock_now(&rt->loop.clock);
  }
  return self;
}

void watch_queue(weir_queue *core) {
  if (!queue_of(core)) return;
  metering *self = metering_of(runtime_of_loop(core->loop), core);
  hold held_by = hold_of(core);
  if (held_by != self->held_by || core->unfinished == 0)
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
    if (core->unfinished == 1 && queue_of(core)) metering_change(own, HOLD_OTHER, facts.now_ns);
  } else if (what == WEIR_STARTED) {
    facts = mark(subject, EVENT_START, &totals->wait);
    if (queue_of(core)) metering_change(own, hold_of(core), facts.now_ns);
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

void watch_side_failure(lua_State *L, int error) {
  runtime *rt = runtime_of(L);
  event_facts facts = {EVENT_ERROR, weir_clock_now(&rt->loop.clock), .lasted_ns = -1};
  if (events_wanted(rt, EVENT_ERROR)) events_add_error(L, rt->current->fiber.task, facts, error);
}

void watch_remember(lua_State *L) {
  runtime *rt = runtime_of(L);
  const meter *totals = metering_of(rt, &((queue *)lua_touserdata(L, -1))->core)->meter;
  shared_push(L, LATEST_QUEUES);
  lua_pushvalue(L, -2);
  lua_rawseti(L, -2, totals - rt->watch.meters->list + 1);
  lua_pop(L, 1);
}

static int start_metering(lua_State *L) {
  runtime *rt = runtime_of(L);
  if (rt->loop.watched) return 0;
  lua_createtable(L, MOST_METERS, 1);
  meters *all = memset(lua_newuserdatauv(L, sizeof *all, 0), 0, sizeof *all);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &rt->watch);
  set_text(L, "__mode", "v");
  lua_pushvalue(L, -1);
  lua_setmetatable(L, -2);
  shared_set(L, LATEST_QUEUES);
  rt->watch.meters = all;
  rt->loop.watched = true;
  int64_t now_ns = weir_clock_now(&rt->loop.clock);
  weir_list_each (link, &rt->loop.queues) {
    weir_queue *core = weir_owner(link, weir_queue, link);
    metering_of(rt, core);
    watch_queue(core);
    weir_list_each (member, &core->tasks) weir_owner(member, weir_task, link)->since_ns = now_ns;
  }
  shared_push(L, DEFAULT_QUEUE);
  watch_remember(L);
  return 0;
}

bool watch_call(runtime *rt, lua_CFunction function, int arguments) {
  worker *current = rt->current;
  lua_State *running = rt->running;
  rt->running = NULL;
  rt->current = NULL;
  rt->watch.calling = true;
  bool called = runtime_try(rt->main, function, arguments, 0);
  rt->watch.calling = false;
  rt->current = current;
  rt->running = running;
  return called;
}

static void on_alarm(uv_timer_t *alarm) { weir_loop_stop_polling(alarm->data); }

static void tick_after(runtime *rt, uint64_t delay_ms) {
  watch *self = &rt->watch;
  if (!self->alarm.data) uv_timer_init(&rt->loop.uv, &self->alarm);
  self->alarm.data = &rt->loop;
  self->due_ns = uv_hrtime() + delay_ms * WEIR_MILLISECOND;
  uv_update_time(&rt->loop.uv);
  uv_timer_start(&self->alarm, on_alarm, delay_ms + 1, 1);
}

/* (name, ...) */
static int call_hub(lua_State *L) {
  bundled_push_field(L, "weir.observe.hub", lua_touserdata(L, 1));
  lua_replace(L, 1);
  lua_call(L, lua_gettop(L) - 1, 0);
  return 0;
}

static void tell_hub(runtime *rt, const char *name, double value) {
  lua_pushlightuserdata(rt->main, (void *)name);
  lua_pushnumber(rt->main, value);
  watch_call(rt, call_hub, 2);
}

void watch_tend(runtime *rt) {
  watch *self = &rt->watch;
  if (!weir_list_empty(&self->events)) events_deliver(rt);
  if (self->due_ns == 0) return;
  if (self->readable) {
    self->readable = false;
    tell_hub(rt, "serve", 0);
  }
  uint64_t now_ns = uv_hrtime();
  if (now_ns >= self->due_ns) {
    int64_t lag_ns = (int64_t)(now_ns - self->due_ns);
    histogram_add(&self->lag, self->lag_ns = lag_ns);
    tick_after(rt, TICK_MS);
    tell_hub(rt, "tick", (double)now_ns / WEIR_SECOND);
  }
  if (rt->settings.has_signals) screen_restore();
}

void watch_finish(runtime *rt) {
  events_deliver(rt);
  rt->watch.wanted = 0;
  if (rt->loop.watched) tell_hub(rt, "finish", 0);
  if (rt->watch.dropped > 0) {
    rt->unseen++;
    fprintf(stderr, "weir: %lld events were dropped for lack of memory\n",
            (long long)rt->watch.dropped);
  }
}

void watch_open(lua_State *L, bool has_progress) {
  runtime *rt = runtime_of(L);
  const runtime_settings *settings = &rt->settings;
  if (has_progress) tick_after(rt, settings->progress == PROGRESS_AT_ONCE ? 0 : PROGRESS_AFTER_MS);
  if (!settings->summary && !settings->log && !settings->trace && !settings->listen) return;
  bundled_push_field(L, "weir.observe.options", "apply");
  lua_newtable(L);
  set_flag(L, "summary", settings->summary);
  set_text(L, "log", settings->log);
  set_text(L, "trace", settings->trace);
  set_text(L, "listen", settings->listen);
  lua_call(L, 1, 0);
}

static int start_ticking(lua_State *L) {
  runtime *rt = runtime_of(L);
  if (rt->watch.due_ns == 0 || rt->watch.lag.count == 0) tick_after(rt, 0);
  return 0;
}

static void on_readable(uv_poll_t *poll, int status, int events) {
  (void)status;
  (void)events;
  weir_owner(poll, watch, poll)->readable = true;
}

/* (descriptor, whether to) */
static int poll_descriptor(lua_State *L) {
  runtime *rt = runtime_of(L);
  uv_poll_t *poll = &rt->watch.poll;
  if (!poll->loop && uv_poll_init(&rt->loop.uv, poll, (int)luaL_checkinteger(L, 1)) < 0) return 0;
  if (lua_toboolean(L, 2)) {
    uv_poll_start(poll, UV_READABLE, on_readable);
  } else {
    uv_poll_stop(poll);
  }
  return 0;
}

static int read_real_clock(lua_State *L) {
  lua_pushnumber(L, (double)uv_hrtime() / WEIR_SECOND);
  return 1;
}

static int is_watched(lua_State *L) {
  lua_pushboolean(L, runtime_of(L)->loop.watched);
  return 1;
}

static int count_failure(lua_State *L) {
  runtime_of(L)->unseen++;
  return 0;
}

void watch_register(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"start_metering", start_metering},
      {"start_ticking", start_ticking},
      {"poll", poll_descriptor},
      {"real_clock", read_real_clock},
      {"is_watched", is_watched},
      {"count_failure", count_failure},
      {"want_events", events_want},
      {"flush_events", events_flush},
      {"note_needs", events_add_needs},
      {"spawn_unwatched", push_unwatched},
      {"snapshot", snapshot_take},
      {"find_queue", snapshot_find_queue},
      {"find_task", snapshot_find_task},
      {"screen_size", screen_size},
      {"screen_show", screen_show},
      {"screen_lend", screen_lend},
      {NULL, NULL},
  };
  luaL_setfuncs(L, functions, 0);
}
