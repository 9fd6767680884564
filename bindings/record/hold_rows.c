#include "hold_rows.h"

#include "bindings/base/runner.h"
#include "hold_writes.h"

int64_t hold_link(runtime *rt) {
  record *self = rt->current->record;
  record *outer = self->outer;
  if (record_floor_of(rt)->writers == 0 || !outer || !outer->takes_rows) return 0;
  outer->has_rows = true;
  self->linked_depth = outer->linked_depth;
  return outer->id;
}

int64_t hold_close_rows(runtime *rt, hold_status status) {
  record *self = rt->current->record;
  self->takes_rows = self->has_rows || (status == HOLD_HELD && record_floor_of(rt)->writers > 0);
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
