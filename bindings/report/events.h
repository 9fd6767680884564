/* Task events on their way to the log, the trace and weir.observe. They arise deep inside the
 * engine, where no Lua can run, so they are copied into a list and delivered before the next task
 * gets its turn. */
#ifndef BINDINGS_REPORT_EVENTS_H
#define BINDINGS_REPORT_EVENTS_H

#include "event.h"
#include "floor.h"

/* Whether anything wants events of this kind. */
static inline bool events_wanted(const runtime *rt, event_kind kind) {
  const watch *self = &report_floor_of(rt)->watch;
  return self->observed >> kind & 1 || self->writers[FORMAT_LOG] || self->writers[FORMAT_TRACE];
}

/* Adds an event to those to be delivered. With no memory it is counted as dropped. Never raises. */
void events_add(runtime *rt, weir_task *subject, event_facts facts);

/* As events_add, for an event with an error, which is at index `error` with its traceback after
 * it. */
void events_add_error(lua_State *L, weir_task *subject, event_facts facts, int error);

/* Gives the waiting events to the observers, unless one of those is running. Never raises. */
void events_deliver(runtime *rt);

/* Delivers early for a task that makes many events without a wait, so that they do not pile up. */
static inline void events_deliver_if_many(runtime *rt) {
  if (report_floor_of(rt)->watch.event_count > 256 && rt->current) events_deliver(rt);
}

/* core.want_events(set of names) */
int events_want(lua_State *L);

/* core.flush_events() */
int events_flush(lua_State *L);

/* core.note_needs(task, ids) */
int events_add_needs(lua_State *L);

/* As runtime_try on the main state, outside any task even if one is running. */
bool events_call_lua(runtime *rt, lua_CFunction function, int arguments);

#endif
