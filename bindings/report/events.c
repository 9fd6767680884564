#include "events.h"

#include <string.h>

#include "bindings/base/bundled.h"
#include "bindings/base/errors.h"
#include "bindings/base/masked.h"
#include "bindings/task/names.h"
#include "bindings/task/task.h"
#include "event_writer.h"

enum { MAX_TEXT_LENGTH = 8192, MAX_NEEDS = 1000 };

/* Events do not use the budget's reserve, which their delivery may need. */
static void *allocate(runtime *rt, size_t size) {
  void *block = weir_budget_alloc(&rt->loop.budget, size);
  if (!block) report_floor_of(rt)->watch.dropped++;
  return block;
}

static void reserve_needs(runtime *rt, event *self, size_t count) {
  if (count > MAX_NEEDS) count = MAX_NEEDS;
  self->needs = count > 0 ? allocate(rt, count * sizeof *self->needs) : NULL;
  self->need_count = self->needs ? count : 0;
}

static void append_event(runtime *rt, const weir_task *subject, event_facts facts,
                         const char *texts[]) {
  size_t lengths[TEXT_COUNT];
  size_t size = sizeof(event) + TEXT_COUNT;
  for (int i = 0; i < TEXT_COUNT; i++)
    size += lengths[i] = texts[i] ? strnlen(texts[i], MAX_TEXT_LENGTH) : 0;
  event *self = allocate(rt, size);
  if (!self) return;
  *self = (event){.size = size, .facts = facts, .id = subject->id, .attempt = subject->attempts};
  char *end = (char *)(self + 1);
  for (int i = 0; i < TEXT_COUNT; i++) {
    if (texts[i]) memcpy(end, texts[i], lengths[i]);
    if (texts[i]) self->present |= 1U << i;
    end += lengths[i];
    *end++ = '\0';
  }
  if (facts.kind == EVENT_PUSH && subject->options) {
    reserve_needs(rt, self, subject->options->need_count);
    for (size_t i = 0; i < self->need_count; i++)
      self->needs[i] = subject->options->needs[i].needed->id;
  }
  weir_list_append(&report_floor_of(rt)->watch.events, &self->link);
  report_floor_of(rt)->watch.event_count++;
}

/* `texts` may have those of an error already. */
static void describe(runtime *rt, weir_task *subject, event_facts facts, const char *texts[]) {
  lua_State *L = rt->main;
  anchor_push(&rt->anchors, L, task_of(subject)->anchor);
  label title = {0};
  names_add_task(&title, L, -1);
  size_t name_length = title.length;
  if (facts.kind == EVENT_FAILED) { /* its failure has taken the place of the arguments */
    lua_getiuservalue(L, -1, TASK_FIRST_VALUE);
    const char *known = failure_title(L, -1);
    if (strncmp(known, title.text, name_length) == 0) label_add(&title, "%s", known + name_length);
    lua_pop(L, 1);
  } else if (facts.kind != EVENT_DONE && !subject->outcome) {
    names_add_argument(&title, L, -1);
  }
  texts[ARGUMENT] = names_split(&title, name_length);
  texts[NAME] = title.text;
  label key = {0};
  if (task_get(L, -1, TASK_KEY) == LUA_TSTRING) {
    label_add_text(&key, lua_tostring(L, -1), lua_rawlen(L, -1), sizeof key.text / 2);
  } else if (!lua_isnil(L, -1)) {
    label_add_value(&key, L, -1);
  }
  if (!lua_isnil(L, -1)) texts[KEY] = key.text;
  lua_pop(L, 2);
  if (queue_of(subject->queue)) texts[QUEUE] = queue_of(subject->queue)->name;
  append_event(rt, subject, facts, texts);
}

/* (error, traceback) -> the traceback or nil, the error's text, and its kind if it has one */
static int read_error(lua_State *L) {
  if (lua_isstring(L, 2)) masked_replace(L);
  error_push_text(L, 1);
  masked_replace(L);
  if (!lua_istable(L, 1)) return 2;
  lua_pushliteral(L, "kind");
  return lua_rawget(L, 1) == LUA_TSTRING ? 3 : (lua_pop(L, 1), 2);
}

void events_add_error(lua_State *L, weir_task *subject, event_facts facts, int error) {
  int top = lua_gettop(L);
  const char *texts[TEXT_COUNT] = {[ERROR] = "not enough memory"};
  lua_pushvalue(L, error);
  lua_pushvalue(L, error + 1);
  if (runtime_try(L, read_error, 2, 3)) {
    const char *traceback = lua_tostring(L, -3);
    texts[TRACEBACK] = traceback && strchr(traceback, '\n') ? traceback : NULL;
    texts[ERROR] = lua_tostring(L, -2);
    texts[KIND] = lua_tostring(L, -1);
  }
  describe(runtime_of(L), subject, facts, texts);
  lua_settop(L, top);
}

WEIR_OUT_OF_LINE void events_add(runtime *rt, weir_task *subject, event_facts facts) {
  if (facts.kind != EVENT_FAILED) {
    describe(rt, subject, facts, (const char *[TEXT_COUNT]){0});
    return;
  }
  /* Only a runner fails a task, and there Lua may run. */
  lua_State *L = rt->main;
  int top = lua_gettop(L);
  anchor_push(&rt->anchors, L, task_of(subject)->anchor);
  lua_getiuservalue(L, -1, TASK_FIRST_VALUE);
  failure_push_error(L, top + 2);
  failure_push_own_traceback(L, top + 2);
  events_add_error(L, subject, facts, top + 3);
  lua_settop(L, top);
}

bool events_call_lua(runtime *rt, lua_CFunction function, int arguments) {
  runner *current = rt->current;
  lua_State *running = rt->running;
  rt->running = NULL;
  rt->current = NULL;
  report_floor_of(rt)->watch.calling = true;
  bool called = runtime_try(rt->main, function, arguments, 0);
  report_floor_of(rt)->watch.calling = false;
  rt->current = current;
  rt->running = running;
  return called;
}

/* (event) */
static int deliver_one(lua_State *L) {
  bundled_push_field(L, "weir.observe.hub", "deliver");
  event_push(L, lua_touserdata(L, 1));
  lua_call(L, 1, 0);
  return 0;
}

/* Returns false if any of those that want the event has missed it for lack of memory. */
static bool deliver_to_all(runtime *rt, event *next) {
  const watch *self = &report_floor_of(rt)->watch;
  bool is_whole = true;
  for (int format = 0; format < EVENT_FORMATS; format++) {
    if (!self->writers[format]) continue;
    lua_pushlightuserdata(rt->main, next);
    lua_pushinteger(rt->main, format);
    is_whole &= events_call_lua(rt, event_writer_add, 2);
  }
  if (!(self->observed >> next->facts.kind & 1)) return is_whole;
  lua_pushlightuserdata(rt->main, next);
  return events_call_lua(rt, deliver_one, 1) && is_whole;
}

WEIR_OUT_OF_LINE void events_deliver(runtime *rt) {
  watch *self = &report_floor_of(rt)->watch;
  if (self->calling) return;
  for (weir_list *link; (link = weir_list_shift(&self->events));) {
    event *next = weir_container_of(link, event, link);
    self->event_count--;
    if (!deliver_to_all(rt, next)) self->dropped++;
    if (next->needs)
      weir_budget_free(&rt->loop.budget, next->needs, next->need_count * sizeof(int64_t));
    weir_budget_free(&rt->loop.budget, next, next->size);
  }
}

int events_want(lua_State *L) {
  unsigned wanted = 0;
  for (int kind = EVENT_DONE; kind < EVENT_KINDS; kind++, lua_pop(L, 1)) {
    if (lua_getfield(L, 1, EVENT_KIND_NAMES[kind]) != LUA_TNIL) wanted |= 1U << kind;
  }
  report_floor_of(runtime_of(L))->watch.observed = wanted;
  return 0;
}

int events_flush(lua_State *L) {
  if (runtime_of(L)->current) events_deliver(runtime_of(L));
  return 0;
}

int events_add_needs(lua_State *L) {
  runtime *rt = runtime_of(L);
  if (weir_list_empty(&report_floor_of(rt)->watch.events)) return 0;
  event *last = weir_container_of(report_floor_of(rt)->watch.events.prev, event, link);
  if (last->facts.kind != EVENT_PUSH || last->id != task_test(L, 1)->core.id || last->needs)
    return 0;
  reserve_needs(rt, last, lua_rawlen(L, 2));
  for (size_t i = 0; i < last->need_count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 2, (lua_Integer)i + 1);
    last->needs[i] = lua_tointeger(L, -1);
  }
  return 0;
}
