#include "event_log.h"

#include <math.h>

#include "event_writer.h"

/* To the microsecond, which keeps the numbers short, and always with a point. */
static void put_seconds(event_writer *self, const char *prefix, double seconds) {
  int64_t microseconds = weir_time_from(fabs(seconds) * 1e6);
  put_raw(self, prefix);
  put_count(self, seconds < 0 ? "-" : "", microseconds / 1000000);
  put_raw(self, ".");
  put_digits(self, microseconds % 1000000, 6);
  while (self->end[-1] == '0' && self->end[-2] != '.') self->end--;
}

static void put_duration(event_writer *self, const char *prefix, int64_t ns) {
  if (ns >= 0) put_seconds(self, prefix, (double)ns / WEIR_SECOND);
}

static void add_event(lua_State *L, event_writer *self, const event *subject) {
  const event_facts *facts = &subject->facts;
  const char *texts[TEXT_COUNT];
  event_read_texts(subject, texts);
  event_writer_begin_line(L, self, subject);
  /* Each field is written with a comma before it, and the first of those then becomes the brace. */
  char *line = self->end;
  put_text(self, ",\"argument\":", texts[ARGUMENT]);
  if (subject->attempt > 0) put_count(self, ",\"attempt\":", subject->attempt);
  put_text(self, ",\"error\":", texts[ERROR]);
  put_text(self, ",\"event\":", EVENT_KIND_NAMES[facts->kind]);
  put_count(self, ",\"id\":", subject->id);
  put_text(self, ",\"key\":", texts[KEY]);
  put_text(self, ",\"kind\":", texts[KIND]);
  put_text(self, ",\"name\":", texts[NAME]);
  for (size_t i = 0; i < subject->need_count; i++) {
    put_count(self, i == 0 ? ",\"needs\":[" : ",", subject->needs[i]);
  }
  if (subject->need_count > 0) put_raw(self, "]");
  if (facts->kind == EVENT_RETRY) put_duration(self, ",\"pause\":", facts->pause_ns);
  put_text(self, ",\"queue\":", texts[QUEUE]);
  if (facts->kind != EVENT_START) put_duration(self, ",\"ran\":", facts->lasted_ns);
  if (facts->reused) put_raw(self, ",\"reused\":true");
  if (facts->in_step) put_raw(self, ",\"step\":true");
  put_seconds(self, ",\"time\":", event_unix_time(subject, &runtime_of(L)->loop.clock));
  put_text(self, ",\"traceback\":", texts[TRACEBACK]);
  if (facts->kind == EVENT_START) put_duration(self, ",\"waited\":", facts->lasted_ns);
  put_raw(self, "}\n");
  *line = '{';
}

int event_log_open(lua_State *L) {
  event_writer_new(L, FORMAT_LOG, add_event, sizeof(event_writer), 0);
  return 1;
}
