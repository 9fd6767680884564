#include "hold.h"

#include "bindings/base/no_memory.h"
#include "bindings/base/runner.h"
#include "bindings/task/task.h"

record *hold_current(const runtime *rt) {
  const runner *self = rt->current;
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
  const record *self = rt->current->record;
  return self->outer ? self->outer->id : 0;
}

void hold_begin(lua_State *L, const char *name) {
  runtime *rt = runtime_of(L);
  record *outer = hold_current(rt);
  record *self = record_create(rt);
  if (!self) {
    memory_raise(L);
    return;
  }
  self->label = name;
  self->outer = outer;
  self->linked_depth = self->depth = outer ? outer->depth + 1 : 1;
  self->takes_rows = true;
  if (outer) weir_list_append(&outer->inner, &self->link);
  self->former = rt->current->record;
  rt->current->record = self;
}

hold_status hold_check(runtime *rt) {
  record *self = rt->current->record;
  record_flush(rt, self);
  if (self->active == 1 && record_has_unacknowledged(self)) record_invalidate(self);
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
  record_deactivate(rt, self);
}

void hold_unwind(runtime *rt, const record *former) {
  while (rt->current->record != former) hold_end(rt, 0);
}

void hold_invalidate(runtime *rt) { record_invalidate(hold_current(rt)); }

int hold_push_id(lua_State *L) {
  lua_pushinteger(L, hold_current_id(runtime_of(L)));
  return 1;
}
