#include "hold.h"

#include <string.h>

#include "bindings/describe/label.h"
#include "bindings/errors/traceback.h"
#include "bindings/observe/screen.h"
#include "bindings/queue/queue.h"
#include "bindings/runtime/memory.h"
#include "bindings/task/task.h"
#include "bindings/task/worker.h"
#include "engine/group.h"
#include "record.h"

/* A record with unanswered failures in more queues than this is not kept. */
enum { MAX_TALLIES = 3 };

/* The tasks of one queue that did not succeed, and that the record has not seen or cancelled. */
typedef struct tally {
  int64_t id; /* which those tasks remember */
  int64_t queue_id;
  int64_t count;
} tally;

/* A record that relies on a service. */
typedef struct client {
  struct client *next;
  record *relying;
  bool is_unseen;
} client;

struct record {
  int64_t id;
  const char *label; /* while its own code runs */
  record *outer;
  record *former;  /* that its worker had before */
  client *clients; /* in place of `outer`, if it stands for the task of a service */
  weir_list link, inner;

  size_t active; /* its own code, and its unfinished tasks */
  size_t waits;  /* for services and for stdout */
  weir_list buffers;
  tally tallies[MAX_TALLIES];

  bool has_printed;
  weir_list printing;
  uint64_t backlog_mark, stdout_failures;

  /* The held rows that are safe when it is: its own, and those of records that it has absorbed. */
  uint32_t *rows, one_row;
  size_t row_count, row_capacity;

  int64_t depth, linked_depth; /* its own, from 1, and the least to which stored links lead */
  bool takes_rows, has_rows;

  bool is_refused;
  int64_t refused_up_to;       /* the id for which that was last passed on */
  record *next_due, *next_bad; /* work lists, since a line of records can be of any length */
};

static record *create(runtime *rt) {
  record *self = weir_budget_alloc(&rt->loop.budget, sizeof *self);
  if (!self) return NULL;
  *self = (record){.id = ++rt->records.last_id, .active = 1, .rows = &self->one_row};
  weir_list_init(&self->inner);
  weir_list_init(&self->buffers);
  rt->records.count++;
  return self;
}

static void free_rows(runtime *rt, record *self) {
  if (self->rows == &self->one_row) return;
  weir_budget_free(&rt->loop.budget, self->rows, self->row_capacity * sizeof *self->rows);
}

static void destroy(runtime *rt, record *self) {
  weir_list_remove(&self->link);
  free_rows(rt, self);
  weir_budget_free(&rt->loop.budget, self, sizeof *self);
  rt->records.count--;
}

static void note_refusal(record *self, int64_t maker_id, record **list) {
  if (!self || self->id == maker_id) return;
  if (self->is_refused && (self->refused_up_to == maker_id || self->refused_up_to == 0)) return;
  self->is_refused = true;
  self->refused_up_to = maker_id;
  self->next_bad = *list;
  *list = self;
}

/* Refuses the record and those around it, up to but without the one with that id. Returns the
 * label of one that was not refused before, if there is one. */
static const char *refuse(record *self, int64_t maker_id) {
  const char *found = NULL;
  record *list = NULL;
  note_refusal(self, maker_id, &list);
  while ((self = list)) {
    list = self->next_bad;
    if (!found && !self->clients) found = self->label ? self->label : "";
    note_refusal(self->outer, maker_id, &list);
    for (client *each = self->clients; each; each = each->next) {
      note_refusal(each->relying, maker_id, &list);
    }
  }
  return found;
}

static void spoil(record *self) { refuse(self, 0); }

static void let_go_of_buffer(hold_buffer *buffer, bool is_written) {
  if (!is_written) spoil(buffer->writer);
  weir_list_remove(&buffer->link);
  buffer->writer = NULL;
}

static void flush(runtime *rt, record *self) {
  while (!weir_list_empty(&self->buffers)) {
    hold_buffer *buffer = weir_owner(self->buffers.next, hold_buffer, link);
    let_go_of_buffer(buffer, buffer->flush(buffer));
  }
  if (!self->has_printed) return;
  self->has_printed = false;
  standard_flush(standard_of(stdout));
  standard_state state = standard_measure(standard_of(stdout));
  if (state.failures > self->stdout_failures) spoil(self);
  if (state.left == 0) return;
  if (!weir_list_linked(&self->printing)) self->waits++;
  self->backlog_mark = state.total;
  weir_list_move(&rt->records.printing, &self->printing);
}

static bool has_unanswered(const record *self) {
  for (int i = 0; i < MAX_TALLIES; i++) {
    if (self->tallies[i].count > 0) return true;
  }
  return false;
}

/* The shorter list joins the longer. False if there is no memory. */
static bool take_rows(runtime *rt, record *self, record *from) {
  if (self->is_refused || from->is_refused) return from->is_refused || from->row_count == 0;
  size_t count = self->row_count + from->row_count;
  record *longer = from->row_count > self->row_count ? from : self;
  const record *shorter = longer == self ? from : self;
  if (count > 1 && count > longer->row_capacity) {
    uint32_t *rows = weir_budget_alloc(&rt->loop.budget, 2 * count * sizeof *rows);
    if (!rows) return false;
    memcpy(rows, longer->rows, longer->row_count * sizeof *rows);
    free_rows(rt, longer);
    longer->rows = rows;
    longer->row_capacity = 2 * count;
  }
  memcpy(longer->rows + longer->row_count, shorter->rows, shorter->row_count * sizeof *self->rows);
  if (longer == from) {
    free_rows(rt, self);
    self->one_row = from->one_row;
    self->rows = from->rows == &from->one_row ? &self->one_row : from->rows;
    self->row_capacity = from->row_capacity;
    from->rows = &from->one_row;
  }
  self->row_count = count;
  return true;
}

/* A record that waits only for one other shares its fate, so that one takes its place. There are
 * then fewer records than twice the unfinished tasks, however many results are held. */
static void give_way(runtime *rt, record *self) {
  if (self->inner.next != self->inner.prev || self->clients) return;
  record *heir = weir_owner(self->inner.next, record, link);
  if (heir->active > 0 || !take_rows(rt, heir, self)) return;
  heir->outer = self->outer;
  weir_list_remove(&heir->link);
  if (self->outer) weir_list_append(&self->outer->inner, &heir->link);
  destroy(rt, self);
}

static bool is_idle(const record *self) { return self->active == 0 && self->waits == 0; }

/* Call it when a hold on the record has gone. */
static void review(runtime *rt, record *self) {
  if (!is_idle(self)) return;
  if (!weir_list_empty(&self->inner)) {
    record *outer = self->outer;
    give_way(rt, self);
    if (outer && is_idle(outer)) give_way(rt, outer);
    return;
  }
  for (self->next_due = NULL; self;) {
    record *due = self->next_due;
    record *outer = self->outer;
    if (!self->is_refused) record_note_safe(rt, self->rows, self->row_count);
    for (client *each; (each = self->clients);
         weir_budget_free(&rt->loop.budget, each, sizeof *each)) {
      self->clients = each->next;
      record *relying = each->relying;
      if (--relying->waits > 0 || relying->active > 0) continue;
      if (weir_list_empty(&relying->inner)) {
        relying->next_due = due;
        due = relying;
      } else {
        give_way(rt, relying);
      }
    }
    destroy(rt, self);
    if (outer && is_idle(outer) && weir_list_empty(&outer->inner)) {
      outer->next_due = due;
      due = outer;
    } else if (outer && is_idle(outer)) {
      give_way(rt, outer);
    }
    self = due;
  }
}

/* With no code left that works for it, nothing more can be written, seen or cancelled. */
static void deactivate(runtime *rt, record *self) {
  if (--self->active > 0) return;
  flush(rt, self);
  if (has_unanswered(self)) spoil(self);
  review(rt, self);
}

record *hold_current(const runtime *rt) {
  const worker *self = rt->current;
  if (!self || !hold_is_possible(rt)) return NULL;
  if (self->record) return self->record;
  const task_extras *extras = task_extras_of(task_of(self->fiber.task));
  return extras && extras->is_adopted ? extras->adoption.record : NULL;
}

int64_t hold_current_id(const runtime *rt) {
  const record *current = hold_current(rt);
  return current ? current->id : 0;
}

int64_t hold_outer_id(const runtime *rt) {
  const record *outer = rt->current->record->outer;
  return outer ? outer->id : 0;
}

void hold_begin(lua_State *L, const char *name) {
  runtime *rt = runtime_of(L);
  record *outer = hold_current(rt);
  record *self = create(rt);
  if (!self) memory_raise(L);
  self->label = name;
  self->outer = outer;
  self->linked_depth = self->depth = outer ? outer->depth + 1 : 1;
  self->takes_rows = true;
  if (outer) weir_list_append(&outer->inner, &self->link);
  self->former = rt->current->record;
  rt->current->record = self;
}

hold_verdict hold_judge(runtime *rt) {
  record *self = rt->current->record;
  flush(rt, self);
  if (self->active == 1 && has_unanswered(self)) spoil(self);
  if (self->is_refused) return HOLD_NEVER;
  bool is_safe = self->active == 1 && self->waits == 0 && weir_list_empty(&self->inner);
  return is_safe ? HOLD_SAFE : HOLD_HELD;
}

void hold_end(runtime *rt, uint32_t held_row) {
  record *self = rt->current->record;
  rt->current->record = self->former;
  self->label = NULL;
  self->one_row = held_row;
  self->row_count = held_row > 0;
  deactivate(rt, self);
}

void hold_unwind(runtime *rt, const record *former) {
  while (rt->current->record != former) hold_end(rt, 0);
}

void hold_spoil(runtime *rt) { spoil(hold_current(rt)); }

static void adopt(record *self, task_extras *extras) {
  extras->is_adopted = true;
  extras->adoption.record = self;
}

void hold_adopt(runtime *rt, task *pushed) {
  record *current = hold_current(rt);
  if (!current || pushed->core.is_service || pushed->core.unwatched) return;
  current->active++;
  adopt(current, task_extras_of(pushed));
}

static int64_t id_of(const queue *from) { return from ? from->id : 0; }

/* Returns the id of the tally, or 0. */
static int64_t count_failure(runtime *rt, record *self, int64_t queue_id) {
  tally *found = NULL;
  for (tally *each = self->tallies; each < self->tallies + MAX_TALLIES; each++) {
    if (each->count > 0 ? each->queue_id == queue_id : !found) found = each;
  }
  if (!found) {
    spoil(self);
    return 0;
  }
  if (found->count++ == 0) *found = (tally){++rt->records.last_id, queue_id, 1};
  return found->id;
}

/* A group gives the outcome of each member to the code that opened it. Only the reader of a stream
 * may pass over a failure. */
void hold_release(runtime *rt, task *finished, weir_queue *left) {
  task_extras *extras = task_extras_of(finished);
  record *self = extras->adoption.record;
  bool has_failed = finished->core.outcome != WEIR_SUCCEEDED || extras->gave_error;
  const weir_group *group = extras->terms.group;
  bool is_given = group && !(group->pace.on && finished->core.outcome == WEIR_FAILED);
  extras->is_adopted = false;
  extras->adoption.tally_id = 0;
  if (finished->core.outcome == WEIR_DROPPED && finished->core.reason == WEIR_DRAINED) spoil(self);
  if (has_failed && finished->core.is_service) {
    for (client *each = self->clients; each; each = each->next) {
      if (each->is_unseen) spoil(each->relying);
    }
  } else if (has_failed && !extras->is_answered && !is_given) {
    extras->adoption.tally_id = count_failure(rt, self, id_of(queue_of(left)));
  }
  deactivate(rt, self);
}

/* Code that works for a record also works for those around it, as long as they are active. */
#define each_active(each, rt) \
  for (record * (each) = hold_current(rt); (each) && (each)->active > 0; (each) = (each)->outer)

void hold_answer(runtime *rt, task *answered) {
  task_extras *extras = task_extras_of(answered);
  if (!extras || (!extras->is_adopted && !extras->adoption.tally_id)) return;
  each_active(each, rt) {
    if (extras->is_adopted) {
      extras->is_answered |= extras->adoption.record == each;
      continue;
    }
    for (tally *counted = each->tallies; counted < each->tallies + MAX_TALLIES; counted++) {
      if (counted->count == 0 || counted->id != extras->adoption.tally_id) continue;
      counted->count--;
      extras->adoption.tally_id = 0;
    }
  }
}

void hold_answer_failures(runtime *rt, const queue *from) {
  each_active(each, rt) {
    for (int i = 0; i < MAX_TALLIES; i++) {
      if (each->tallies[i].queue_id == from->id) each->tallies[i].count = 0;
    }
  }
}

void hold_answer_unfinished(runtime *rt, queue *from) {
  if (!hold_current(rt)) return;
  weir_list_each (link, &from->core.tasks) {
    hold_answer(rt, task_of(weir_owner(link, weir_task, link)));
  }
}

int hold_rely_on(lua_State *L) {
  runtime *rt = runtime_of(L);
  record *current = hold_current(rt);
  if (!current) return 0;
  task *service = task_test(L, 1);
  task_extras *extras = task_extras_of(service);
  if (service->core.outcome) { /* a halt has cancelled it at once */
    spoil(current);
    return 0;
  }
  if (!extras->is_adopted) {
    record *made = create(rt);
    if (!made) return memory_raise(L);
    made->depth = 1;
    adopt(made, extras);
  }
  record *self = extras->adoption.record;
  if (!self->clients || self->clients->relying != current) {
    client *added = weir_budget_alloc(&rt->loop.budget, sizeof *added);
    if (!added) return memory_raise(L);
    *added = (client){.next = self->clients, .relying = current};
    self->clients = added;
    current->waits++;
  }
  self->clients->is_unseen |= lua_toboolean(L, 2);
  return 0;
}

void hold_for_buffer(runtime *rt, hold_buffer *buffer) {
  record *current = hold_current(rt);
  if (!current || buffer->writer == current) return;
  if (buffer->writer) let_go_of_buffer(buffer, buffer->flush(buffer));
  buffer->writer = current;
  weir_list_append(&current->buffers, &buffer->link);
}

void hold_release_buffer(hold_buffer *buffer, bool is_written) {
  if (buffer->writer) let_go_of_buffer(buffer, is_written);
}

void hold_for_stdout(runtime *rt) {
  record *current = hold_current(rt);
  if (!current || current->has_printed) return;
  current->has_printed = true;
  if (weir_list_linked(&current->printing)) return;
  current->stdout_failures = standard_measure(standard_of(stdout)).failures;
}

void hold_tend(runtime *rt) {
  if (weir_list_empty(&rt->records.printing)) return;
  standard_state state = standard_measure(standard_of(stdout));
  while (!weir_list_empty(&rt->records.printing)) {
    record *self = weir_owner(rt->records.printing.next, record, printing);
    bool has_failed = state.failures > self->stdout_failures;
    if (!has_failed && self->backlog_mark > state.total - state.left) return;
    if (has_failed) spoil(self);
    weir_list_remove(&self->printing);
    self->waits--;
    review(rt, self);
  }
}

void hold_refuse(lua_State *L, int64_t maker_id, hold_reason why, const char *name) {
  static const char *const deeds[] = {
      [HOLD_CHANNEL] = "sends to a channel, whose values a kill would lose",
      [HOLD_DRAFT] = "writes to the draft of '%s', which a kill would lose",
      [HOLD_EMPTIED_FILE] = "writes to '%s', which the next run would empty",
      [HOLD_COMMAND] = "writes to the command '%s', whose work a kill would lose",
  };
  static const char *const advice[] = {
      [HOLD_CHANNEL] = "send its result outside it",
      [HOLD_DRAFT] = "write its result outside it, or use csv.writer or json.writer",
      [HOLD_EMPTIED_FILE] = "write its result outside it, or open the file with \"a\"",
      [HOLD_COMMAND] = "write its result outside it",
  };
  runtime *rt = runtime_of(L);
  const char *refused = refuse(hold_current(rt), maker_id);
  if (!refused || rt->records.said >> why & 1) return;
  rt->records.said |= 1U << why;
  label shown = {0};
  label work = {0};
  label text = {0};
  label_add_text(&shown, name, strlen(name), 120);
  label_add_text(&work, refused, strlen(refused), 60);
  if (traceback_add_line(&text, L)) label_add(&text, ": ");
  label_add(&text, *refused ? "results of '%s'" : "recorded results", work.text);
  label_add(&text, " are not kept: the work ");
  label_add(&text, deeds[why], shown.text);
  screen_wipe();
  fprintf(standard_messages(),
          "weir: %s; record only the step that makes the value, with weir.step, and %s\n",
          text.text, advice[why]);
}

int64_t hold_link(runtime *rt) {
  record *self = rt->current->record;
  record *outer = self->outer;
  if (rt->records.writers == 0 || !outer || !outer->takes_rows) return 0;
  outer->has_rows = true;
  self->linked_depth = outer->linked_depth;
  return outer->id;
}

int64_t hold_close_rows(runtime *rt, hold_verdict verdict) {
  record *self = rt->current->record;
  self->takes_rows = self->has_rows || (verdict == HOLD_HELD && rt->records.writers > 0);
  return self->takes_rows ? self->id : 0;
}

int64_t hold_place_row(lua_State *L, int64_t opener_id, const char *path) {
  record *self = hold_current(runtime_of(L));
  if (!self || self->id == opener_id) return 0;
  const record *opener = opener_id ? self : NULL;
  while (opener && opener->id != opener_id) opener = opener->outer;
  int64_t opener_depth = opener ? opener->depth : 0;
  /* A later run may not run an opener that is elsewhere, and would then have no such writer. */
  if ((opener_id && !opener) || !self->takes_rows || self->linked_depth > opener_depth + 1) {
    hold_refuse(L, opener_id, HOLD_DRAFT, path);
    return 0;
  }
  self->has_rows = true;
  return opener ? self->depth - opener_depth : INT32_MAX;
}

int hold_push_id(lua_State *L) {
  lua_pushinteger(L, hold_current_id(runtime_of(L)));
  return 1;
}

int hold_note_print(lua_State *L) {
  hold_for_stdout(runtime_of(L));
  return 0;
}

int hold_note_send(lua_State *L) {
  hold_refuse(L, lua_tointeger(L, 1), HOLD_CHANNEL, "");
  return 0;
}
