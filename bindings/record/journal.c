#include "journal.h"

#include <stdlib.h>

#include "bindings/base/bundled.h"

int journal_attach(lua_State *L) {
  record_floor *all = record_floor_of(runtime_of(L));
  all->last_id = luaL_checkinteger(L, 2);
  lua_createtable(L, 0, 1);
  lua_pushliteral(L, "k");
  lua_setfield(L, -2, "__mode");
  lua_newtable(L);
  lua_insert(L, -2);
  lua_setmetatable(L, -2);
  shared_set(L, ROWS_WRITTEN);
  lua_settop(L, 1);
  shared_set(L, JOURNAL);
  return 0;
}

void journal_push_method(lua_State *L, const char *name) {
  shared_push(L, JOURNAL);
  lua_getfield(L, -1, name);
  lua_insert(L, -2);
}

/* Rows for which there is no memory stay held, and their work is done again by the next run. */
void journal_note_safe(runtime *rt, const uint32_t *rows, size_t count) {
  record_floor *all = record_floor_of(rt);
  if (count > all->safe_capacity - all->safe_count) {
    size_t capacity = 2 * all->safe_count + count;
    uint32_t *larger = realloc(all->safe_rows, capacity * sizeof *larger);
    if (!larger) return;
    all->safe_rows = larger;
    all->safe_capacity = capacity;
  }
  for (size_t i = 0; i < count; i++) all->safe_rows[all->safe_count++] = rows[i];
}

static int release_rows(lua_State *L) {
  record_floor *all = record_floor_of(runtime_of(L));
  journal_push_method(L, "release");
  lua_pushlightuserdata(L, all->safe_rows);
  lua_pushinteger(L, (lua_Integer)all->safe_count);
  lua_call(L, 3, 0);
  return 0;
}

static void forget_safe_rows(record_floor *all) {
  free(all->safe_rows);
  all->safe_rows = NULL;
  all->safe_count = all->safe_capacity = 0;
}

static int close_file(lua_State *L) {
  bundled_push_field(L, "weir.resume", "close");
  lua_call(L, 0, 0);
  return 0;
}

void journal_release_safe_rows(runtime *rt) {
  if (record_floor_of(rt)->safe_count > 0 && runtime_try(rt->main, release_rows, 0, 0)) {
    forget_safe_rows(record_floor_of(rt));
  }
}

void journal_close(runtime *rt) {
  journal_release_safe_rows(rt);
  forget_safe_rows(record_floor_of(rt));
  runtime_try(rt->main, close_file, 0, 0);
}
