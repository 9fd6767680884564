#include "record.h"

#include <string.h>

#include "bindings/console/standard.h"
#include "journal.h"

record *record_create(runtime *rt) {
  record *self = weir_budget_alloc(&rt->loop.budget, sizeof *self);
  if (!self) return NULL;
  *self = (record){.id = ++record_floor_of(rt)->last_id, .active = 1, .rows = &self->one_row};
  weir_list_init(&self->inner);
  weir_list_init(&self->buffers);
  record_floor_of(rt)->count++;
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
  record_floor_of(rt)->count--;
}

static void note_refusal(record *self, int64_t maker_id, record **list) {
  if (!self || self->id == maker_id) return;
  if (self->is_refused && (self->refused_up_to == maker_id || self->refused_up_to == 0)) return;
  self->is_refused = true;
  self->refused_up_to = maker_id;
  self->next_bad = *list;
  *list = self;
}

const char *record_refuse(record *self, int64_t maker_id) {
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

void record_invalidate(record *self) { record_refuse(self, 0); }

void record_release_buffer(hold_buffer *buffer, bool is_written) {
  if (!is_written) record_invalidate(buffer->writer);
  weir_list_remove(&buffer->link);
  buffer->writer = NULL;
}

void record_flush(runtime *rt, record *self) {
  while (!weir_list_empty(&self->buffers)) {
    hold_buffer *buffer = weir_container_of(self->buffers.next, hold_buffer, link);
    record_release_buffer(buffer, buffer->flush(buffer));
  }
  if (!self->has_printed) return;
  self->has_printed = false;
  standard_flush(standard_of(stdout));
  standard_state state = standard_measure(standard_of(stdout));
  if (state.failures > self->stdout_failures) record_invalidate(self);
  if (state.left == 0) return;
  if (!weir_list_linked(&self->printing)) self->waits++;
  self->backlog_mark = state.total;
  weir_list_move(&record_floor_of(rt)->printing, &self->printing);
}

bool record_has_unacknowledged(const record *self) {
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

/* A record that waits only for one inner record is kept exactly if that one is, so the inner one
 * takes its place. There are then fewer records than twice the unfinished tasks, however many
 * results are held. */
static void merge_into_child(runtime *rt, record *self) {
  if (self->inner.next != self->inner.prev || self->clients) return;
  record *child = weir_container_of(self->inner.next, record, link);
  if (child->active > 0 || !take_rows(rt, child, self)) return;
  child->outer = self->outer;
  weir_list_remove(&child->link);
  if (self->outer) weir_list_append(&self->outer->inner, &child->link);
  destroy(rt, self);
}

static bool is_idle(const record *self) { return self->active == 0 && self->waits == 0; }

void record_review(runtime *rt, record *self) {
  if (!is_idle(self)) return;
  if (!weir_list_empty(&self->inner)) {
    record *outer = self->outer;
    merge_into_child(rt, self);
    if (outer && is_idle(outer)) merge_into_child(rt, outer);
    return;
  }
  for (self->next_due = NULL; self;) {
    record *due = self->next_due;
    record *outer = self->outer;
    if (!self->is_refused) journal_note_safe(rt, self->rows, self->row_count);
    for (client *each; (each = self->clients);
         weir_budget_free(&rt->loop.budget, each, sizeof *each)) {
      self->clients = each->next;
      record *relying = each->relying;
      if (--relying->waits > 0 || relying->active > 0) continue;
      if (weir_list_empty(&relying->inner)) {
        relying->next_due = due;
        due = relying;
      } else {
        merge_into_child(rt, relying);
      }
    }
    destroy(rt, self);
    if (outer && is_idle(outer) && weir_list_empty(&outer->inner)) {
      outer->next_due = due;
      due = outer;
    } else if (outer && is_idle(outer)) {
      merge_into_child(rt, outer);
    }
    self = due;
  }
}

void record_deactivate(runtime *rt, record *self) {
  if (--self->active > 0) return;
  record_flush(rt, self);
  if (record_has_unacknowledged(self)) record_invalidate(self);
  record_review(rt, self);
}
