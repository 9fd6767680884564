#include "hub.h"

#include "bindings/base/bundled.h"
#include "bindings/base/fields.h"
#include "bindings/console/failure_handler.h"
#include "bindings/console/screen.h"
#include "bindings/queue/push.h"
#include "event_log.h"
#include "event_trace.h"
#include "events.h"
#include "snapshot.h"
#include "watch.h"

enum { TICK_MS = 100, PROGRESS_AFTER_MS = 1000 };

static void on_alarm(uv_timer_t *alarm) { weir_loop_stop_polling(alarm->data); }

static void tick_after(runtime *rt, uint64_t delay_ms) {
  watch *self = &report_floor_of(rt)->watch;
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

static void notify_hub(runtime *rt, const char *name, double value) {
  lua_pushlightuserdata(rt->main, (void *)name);
  lua_pushnumber(rt->main, value);
  events_call_lua(rt, call_hub, 2);
}

void hub_housekeeping(runtime *rt) {
  watch *self = &report_floor_of(rt)->watch;
  watch_note_time_passing(rt);
  if (!weir_list_empty(&self->events)) events_deliver(rt);
  if (self->due_ns == 0) return;
  if (self->readable) {
    self->readable = false;
    notify_hub(rt, "serve", 0);
  }
  uint64_t now_ns = uv_hrtime();
  if (now_ns >= self->due_ns) {
    int64_t lag_ns = (int64_t)(now_ns - self->due_ns);
    histogram_add(&self->lag, self->lag_ns = lag_ns);
    tick_after(rt, TICK_MS);
    notify_hub(rt, "tick", (double)now_ns / WEIR_SECOND);
  }
  if (rt->settings.has_signals) screen_restore();
}

void hub_finish(runtime *rt) {
  report_floor *state = report_floor_of(rt);
  events_deliver(rt);
  state->watch.observed = 0;
  for (int format = 0; format < EVENT_FORMATS; format++) state->watch.writers[format] = NULL;
  if (rt->loop.watched) notify_hub(rt, "finish", 0);
  if (state->watch.dropped > 0) {
    task_floor_of(rt)->unseen++;
    label message = {0};
    label_add(&message, "%lld events were dropped for lack of memory",
              (long long)state->watch.dropped);
    failure_of_run(rt, "memory", message.text);
  }
}

void hub_exit(runtime *rt, int status) {
  if (rt->loop.watched) notify_hub(rt, "exit", status);
}

void hub_open(lua_State *L, bool has_progress) {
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
  if (report_floor_of(rt)->watch.due_ns == 0 || report_floor_of(rt)->watch.lag.count == 0)
    tick_after(rt, 0);
  return 0;
}

static void on_readable(uv_poll_t *poll, int status, int events) {
  (void)status;
  (void)events;
  weir_container_of(poll, watch, poll)->readable = true;
}

/* (descriptor, whether to) */
static int poll_descriptor(lua_State *L) {
  runtime *rt = runtime_of(L);
  uv_poll_t *poll = &report_floor_of(rt)->watch.poll;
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

void hub_register(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"start_metering", watch_start},
      {"start_ticking", start_ticking},
      {"poll", poll_descriptor},
      {"real_clock", read_real_clock},
      {"is_watched", is_watched},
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
      {"log_writer", event_log_open},
      {"trace_writer", event_trace_open},
      {"list_tasks", snapshot_list_tasks},
      {NULL, NULL},
  };
  luaL_setfuncs(L, functions, 0);
}
