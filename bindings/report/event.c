#include "event.h"

#include <string.h>

#include "bindings/base/fields.h"
#include "bindings/base/runtime.h"

const char *const EVENT_KIND_NAMES[EVENT_KINDS] = {NULL,   "done",  "failed", "cancelled",
                                                   "push", "start", "retry",  "error"};

static const char *const TEXT_NAMES[TEXT_COUNT] = {"name",  "argument", "queue",    "key",
                                                   "error", "kind",     "traceback"};

void event_read_texts(const event *self, const char *texts[TEXT_COUNT]) {
  const char *text = (const char *)(self + 1);
  for (int i = 0; i < TEXT_COUNT; i++) {
    texts[i] = self->present >> i & 1 ? text : NULL;
    text += (texts[i] ? strlen(text) : 0) + 1;
  }
}

double event_unix_time(const event *self, const weir_clock *clock) {
  double age = (double)(weir_clock_now(clock) - self->facts.now_ns) / WEIR_SECOND;
  return weir_clock_unix_time(clock) - age;
}

void event_push(lua_State *L, const event *self) {
  const event_facts *facts = &self->facts;
  lua_createtable(L, 0, 8);
  set_text(L, "event", EVENT_KIND_NAMES[facts->kind]);
  set_count(L, "id", self->id);
  set_seconds(L, "now", (double)facts->now_ns);
  set_number(L, "time", event_unix_time(self, &runtime_of(L)->loop.clock));
  if (self->attempt > 0) set_count(L, "attempt", self->attempt);
  if (facts->lasted_ns >= 0) {
    set_seconds(L, facts->kind == EVENT_START ? "waited" : "ran", (double)facts->lasted_ns);
  }
  if (facts->kind == EVENT_RETRY) set_seconds(L, "pause", (double)facts->pause_ns);
  if (facts->in_step) set_flag(L, "step", true);
  if (facts->reused) set_flag(L, "reused", true);
  const char *texts[TEXT_COUNT];
  event_read_texts(self, texts);
  for (int i = 0; i < TEXT_COUNT; i++) {
    if (texts[i]) set_text(L, TEXT_NAMES[i], texts[i]);
  }
  if (self->need_count == 0) return;
  lua_createtable(L, (int)self->need_count, 0);
  for (size_t i = 0; i < self->need_count; i++) {
    lua_pushinteger(L, self->needs[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_setfield(L, -2, "needs");
}
