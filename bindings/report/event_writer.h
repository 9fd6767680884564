/* Turns events into lines of JSON, which it gathers for scripts/weir/observe/sink.lua to write.
 * A format is a struct that begins with an event_writer. All of its memory is Lua's. */
#ifndef BINDINGS_REPORT_EVENT_WRITER_H
#define BINDINGS_REPORT_EVENT_WRITER_H

#include <string.h>

#include "event.h"
#include "floor.h"

typedef struct event_writer event_writer;

/* Adds an event's lines. The writer is at WRITER_INDEX. May raise for lack of memory. */
typedef void event_format_fn(lua_State *L, event_writer *self, const event *subject);

struct event_writer {
  event_format format;
  event_format_fn *add;
  char *text, *end, *limit; /* whole lines lie from `text` to `end` */
};

enum { WRITER_INDEX = 3 };

/* A writer's user values. Those of its format follow them. */
enum { WRITER_BUFFER = 1, WRITER_ON_FULL, WRITER_VALUES_END };

/* Pushes a writer of `size` zeroed bytes, with `values` user values for its format. It gets events
 * from when Lua calls its `start`. */
void *event_writer_new(lua_State *L, event_format format, event_format_fn *add, size_t size,
                       int values);

/* (event, format) Gives the event to that format's writer. For a protected call. */
int event_writer_add(lua_State *L);

/* Makes room for a line that has any of the event's texts and needs, so that no line is ever left
 * unfinished. The functions below write into that room. May raise. */
void event_writer_begin_line(lua_State *L, event_writer *self, const event *subject);

/* Appends the text as it is. */
static inline void put_raw(event_writer *self, const char *text) {
  size_t length = strlen(text);
  self->end = (char *)memcpy(self->end, text, length) + length;
}

/* Appends a number that is not negative, with zeros before it up to `min_digits`. */
void put_digits(event_writer *self, int64_t number, int min_digits);

/* Appends a JSON string. A byte that is not UTF-8 becomes text such as `\xff`. */
void put_string(event_writer *self, const char *text);

/* Appends `prefix` and a number that is not negative. */
static inline void put_count(event_writer *self, const char *prefix, int64_t count) {
  put_raw(self, prefix);
  put_digits(self, count, 1);
}

/* Appends `prefix` and a JSON string, or nothing if `text` is NULL. */
static inline void put_text(event_writer *self, const char *prefix, const char *text) {
  if (!text) return;
  put_raw(self, prefix);
  put_string(self, text);
}

#endif
