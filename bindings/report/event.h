/* What has happened to a task, as a copy that needs neither the task nor Lua. */
#ifndef BINDINGS_REPORT_EVENT_H
#define BINDINGS_REPORT_EVENT_H

#include <lua.h>

#include "engine/task.h"

/* The first three are in the order of weir_outcome. */
typedef enum event_kind {
  EVENT_DONE = WEIR_SUCCEEDED,
  EVENT_FAILED,
  EVENT_CANCELLED,
  EVENT_PUSH,
  EVENT_START,
  EVENT_RETRY,
  EVENT_ERROR, /* in a cleanup or a listener */
  EVENT_KINDS
} event_kind;

/* Times are negative where they do not apply. */
typedef struct event_facts {
  event_kind kind;
  int64_t now_ns, lasted_ns, pause_ns;
  bool in_step, reused;
} event_facts;

/* The name of each kind, as scripts see it. */
extern const char *const EVENT_KIND_NAMES[EVENT_KINDS];

/* An event's texts. They are masked already, but need not be UTF-8. */
enum { NAME, ARGUMENT, QUEUE, KEY, ERROR, KIND, TRACEBACK, TEXT_COUNT };

/* Its texts follow it, each with a NUL. */
typedef struct event {
  weir_list link;
  size_t size; /* with its texts */
  event_facts facts;
  int64_t id;
  uint32_t attempt;
  unsigned present; /* a bit for each text */
  size_t need_count;
  int64_t *needs;
} event;

/* Points at each of the event's texts, or sets NULL for one that it lacks. */
void event_read_texts(const event *self, const char *texts[TEXT_COUNT]);

/* When it happened, in seconds since 1970. */
double event_unix_time(const event *self, const weir_clock *clock);

/* Pushes the table that observers get. */
void event_push(lua_State *L, const event *self);

#endif
