#include "event_trace.h"

#include "event_writer.h"

/* Further queues share the process "(other)". */
enum { MAX_QUEUES = 200 };

/* An arrow can begin at one of the last this many tasks, at least. */
enum { MAX_REMEMBERED = 10000 };

/* A queue's process. Its id is its place in the list, from 1. */
typedef struct process {
  int64_t threads, free_threads;
} process;

typedef struct tracer {
  event_writer out;
  bool has_lines;
  int process_count;
  int ended_count;
  int64_t arrows;
  process processes[1 + MAX_QUEUES + 1];
} tracer;

/* A tracer's user values, all tables. */
enum {
  PROCESS_IDS = WRITER_VALUES_END, /* by the queue's name */
  FREE_THREADS,                    /* a stack for each process, by `pair` of it and the position */
  NEEDS,                           /* of tasks that have not begun, by id: strings of int64_t */
  RUNNING,                         /* this and the next two hold slices */
  ENDED,
  ENDED_EARLIER,
  TRACER_VALUES_END
};

/* An attempt, or a moment in it. A table holds its place under the task's id, and its time under
 * the negated id, which takes no allocation for each task. */
typedef struct slice {
  int process;
  int64_t thread, time_ns;
} slice;

static lua_Integer pair(int process_id, int64_t number) { return number << 8 | process_id; }

/* Pushes one of the tracer's tables. */
static void push_table(lua_State *L, int which) { lua_getiuservalue(L, WRITER_INDEX, which); }

static void store_slice(lua_State *L, int table, int64_t id, slice stored) {
  push_table(L, table);
  lua_pushinteger(L, stored.time_ns);
  lua_rawseti(L, -2, -id);
  lua_pushinteger(L, pair(stored.process, stored.thread));
  lua_rawseti(L, -2, id);
  lua_pop(L, 1);
}

/* Its `process` is 0 if there is none. */
static slice find_slice(lua_State *L, int table, int64_t id) {
  push_table(L, table);
  lua_rawgeti(L, -1, id);
  lua_rawgeti(L, -2, -id);
  lua_Integer place = lua_tointeger(L, -2);
  slice found = {(int)(place & 0xFF), place >> 8, lua_tointeger(L, -1)};
  lua_pop(L, 3);
  return found;
}

static void remove_entry(lua_State *L, int table, lua_Integer key) {
  push_table(L, table);
  lua_pushnil(L);
  lua_rawseti(L, -2, key);
  lua_pop(L, 1);
}

/* The caller adds the fields of its phase, and ends the line. */
static void begin_line(lua_State *L, tracer *self, const event *subject, const char *phase,
                       slice at) {
  event_writer *out = &self->out;
  event_writer_begin_line(L, out, subject);
  put_text(out, self->has_lines ? ",{\"ph\":" : "{\"ph\":", phase);
  put_count(out, ",\"pid\":", at.process);
  put_count(out, ",\"tid\":", at.process * INT64_C(1000000) + at.thread);
  put_count(out, ",\"ts\":", at.time_ns / 1000);
  put_raw(out, ".");
  put_digits(out, at.time_ns % 1000, 3);
  self->has_lines = true;
}

static int process_called(lua_State *L, tracer *self, const event *subject, const char *name) {
  push_table(L, PROCESS_IDS);
  if (lua_getfield(L, -1, name) == LUA_TNIL && self->process_count >= MAX_QUEUES) {
    lua_pop(L, 1);
    lua_getfield(L, -1, name = "(other)");
  }
  int id = (int)lua_tointeger(L, -1);
  if (id == 0) {
    lua_pushinteger(L, self->process_count + 1);
    lua_setfield(L, -3, name);
    id = ++self->process_count;
    begin_line(L, self, subject, "M", (slice){.process = id});
    put_text(&self->out, ",\"name\":\"process_name\",\"args\":{\"name\":", name);
    put_raw(&self->out, "}}\n");
  }
  lua_pop(L, 2);
  return id;
}

static int64_t take_thread(lua_State *L, tracer *self, const event *subject, int process_id) {
  process *owner = &self->processes[process_id];
  if (owner->free_threads > 0) {
    push_table(L, FREE_THREADS);
    lua_rawgeti(L, -1, pair(process_id, owner->free_threads--));
    int64_t thread = lua_tointeger(L, -1);
    lua_pop(L, 2);
    return thread;
  }
  begin_line(L, self, subject, "M", (slice){process_id, owner->threads + 1, 0});
  put_count(&self->out, ",\"name\":\"thread_name\",\"args\":{\"name\":\"slot ", ++owner->threads);
  put_raw(&self->out, "\"}}\n");
  return owner->threads;
}

static void free_thread(lua_State *L, tracer *self, slice ended) {
  process *owner = &self->processes[ended.process];
  push_table(L, FREE_THREADS);
  lua_pushinteger(L, ended.thread);
  lua_rawseti(L, -2, pair(ended.process, owner->free_threads + 1));
  lua_pop(L, 1);
  owner->free_threads++;
}

static void add_arrow(lua_State *L, tracer *self, const event *subject, int64_t from_id, slice to) {
  static const char fields[] = ",\"name\":\"needs\",\"cat\":\"needs\",\"id\":";
  slice from = find_slice(L, ENDED, from_id);
  if (!from.process) from = find_slice(L, ENDED_EARLIER, from_id);
  if (!from.process) return;
  begin_line(L, self, subject, "s", from);
  put_count(&self->out, fields, ++self->arrows);
  put_raw(&self->out, "}\n");
  begin_line(L, self, subject, "f", to);
  put_count(&self->out, fields, self->arrows);
  put_raw(&self->out, ",\"bp\":\"e\"}\n");
}

static void add_arrows(lua_State *L, tracer *self, const event *subject, slice to) {
  push_table(L, NEEDS);
  if (lua_rawgeti(L, -1, subject->id) == LUA_TNIL) return;
  remove_entry(L, NEEDS, subject->id);
  size_t size = 0;
  const char *ids = lua_tolstring(L, -1, &size);
  for (size_t at = 0; at < size; at += sizeof(int64_t)) {
    int64_t id = 0;
    memcpy(&id, ids + at, sizeof id);
    add_arrow(L, self, subject, id, to);
  }
}

static void begin_slice(lua_State *L, tracer *self, const event *subject, const char *texts[]) {
  slice begun = {.time_ns = subject->facts.now_ns};
  begun.process = process_called(L, self, subject, texts[QUEUE] ? texts[QUEUE] : "(spawned)");
  begun.thread = take_thread(L, self, subject, begun.process);
  store_slice(L, RUNNING, subject->id, begun);
  begin_line(L, self, subject, "B", begun);
  put_text(&self->out, ",\"name\":", texts[NAME]);
  put_count(&self->out, ",\"cat\":\"task\",\"args\":{\"id\":", subject->id);
  put_count(&self->out, ",\"attempt\":", subject->attempt);
  put_text(&self->out, ",\"argument\":", texts[ARGUMENT]);
  put_raw(&self->out, "}}\n");
  add_arrows(L, self, subject, begun);
}

static void remember(lua_State *L, tracer *self, int64_t id, slice ended) {
  if (self->ended_count == MAX_REMEMBERED) {
    lua_createtable(L, 0, 2 * MAX_REMEMBERED);
    push_table(L, ENDED);
    lua_setiuservalue(L, WRITER_INDEX, ENDED_EARLIER);
    lua_setiuservalue(L, WRITER_INDEX, ENDED);
    self->ended_count = 0;
  }
  store_slice(L, ENDED, id, ended);
  self->ended_count++;
}

static void end_slice(lua_State *L, tracer *self, const event *subject, const char *error,
                      slice running) {
  int64_t now_ns = subject->facts.now_ns;
  begin_line(L, self, subject, "E", (slice){running.process, running.thread, now_ns});
  put_text(&self->out, ",\"args\":{\"outcome\":", EVENT_KIND_NAMES[subject->facts.kind]);
  put_text(&self->out, ",\"error\":", error);
  put_raw(&self->out, "}}\n");
  remove_entry(L, RUNNING, subject->id);
  remove_entry(L, RUNNING, -subject->id);
  free_thread(L, self, running);
  running.time_ns += (now_ns - running.time_ns) / 2; /* where an arrow is sure to be inside it */
  remember(L, self, subject->id, running);
}

static void note_needs(lua_State *L, const event *subject) {
  if (subject->need_count == 0) return;
  push_table(L, NEEDS);
  lua_pushlstring(L, (const char *)subject->needs, subject->need_count * sizeof(int64_t));
  lua_rawseti(L, -2, subject->id);
}

static void add_event(lua_State *L, event_writer *out, const event *subject) {
  tracer *self = (tracer *)out;
  event_kind kind = subject->facts.kind;
  const char *texts[TEXT_COUNT];
  event_read_texts(subject, texts);
  if (kind == EVENT_PUSH) note_needs(L, subject);
  if (kind == EVENT_START) begin_slice(L, self, subject, texts);
  if (kind == EVENT_PUSH || kind == EVENT_START || kind == EVENT_ERROR) return;
  slice running = find_slice(L, RUNNING, subject->id);
  if (!running.process) {
    remove_entry(L, NEEDS, subject->id); /* it has ended without a start */
  } else if (subject->facts.in_step) {
    running.time_ns = subject->facts.now_ns;
    begin_line(L, self, subject, "i", running);
    put_text(out, ",\"name\":\"retry\",\"s\":\"t\",\"args\":{\"error\":", texts[ERROR]);
    put_raw(out, "}}\n");
  } else {
    end_slice(L, self, subject, texts[ERROR], running);
  }
}

int event_trace_open(lua_State *L) {
  event_writer *out = event_writer_new(L, FORMAT_TRACE, add_event, sizeof(tracer),
                                       TRACER_VALUES_END - WRITER_VALUES_END);
  for (int which = WRITER_VALUES_END; which < TRACER_VALUES_END; which++) {
    lua_newtable(L);
    lua_setiuservalue(L, -2, which);
  }
  put_raw(out, "[\n");
  return 1;
}
