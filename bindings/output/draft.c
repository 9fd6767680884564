#include "draft.h"

#include <string.h>

#include "bindings/record/hold_rows.h"
#include "bindings/record/hold_writes.h"
#include "floor.h"

enum { WORD = 1, PATH, DRAFT_VALUES = PATH };

/* scripts/weir/fs/replace.lua makes the names. */
static const char PREFIX[] = ".weir-";

static int draft_close(lua_State *L) {
  draft *self = lua_touserdata(L, 1);
  record_floor_of(runtime_of(L))->writers -= self->takes_rows;
  self->is_open = self->takes_rows = false;
  hold_release_buffer(&self->opener, true);
  shared_push(L, DRAFTS);
  lua_getiuservalue(L, 1, WORD);
  lua_pushnil(L);
  lua_rawset(L, -3);
  return 0;
}

int draft_new(lua_State *L) {
  runtime *rt = runtime_of(L);
  if (!rt->shared_addresses[DRAFTS]) {
    lua_newtable(L);
    shared_set(L, DRAFTS);
  }
  lua_settop(L, DRAFT_VALUES);
  draft *self = lua_newuserdatauv(L, sizeof *self, DRAFT_VALUES);
  *self = (draft){hold_current_id(rt), luaL_checkstring(L, PATH), .is_open = true};
  for (int value = WORD; value <= DRAFT_VALUES; value++) {
    lua_pushvalue(L, value);
    lua_setiuservalue(L, -2, value);
  }
  if (luaL_newmetatable(L, "weir.draft")) {
    lua_pushcfunction(L, draft_close);
    lua_setfield(L, -2, "__close");
  }
  lua_setmetatable(L, -2);
  shared_push(L, DRAFTS);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, luaL_checkstring(L, WORD));
  lua_pop(L, 1);
  return 1;
}

draft *draft_push(lua_State *L, const char *text) {
  lua_pushnil(L);
  if (!runtime_of(L)->shared_addresses[DRAFTS]) return NULL;
  while (lua_isnil(L, -1) && (text = strstr(text, PREFIX))) {
    text += strlen(PREFIX);
    shared_push(L, DRAFTS);
    lua_pushlstring(L, text, strcspn(text, "-"));
    lua_rawget(L, -2);
    lua_replace(L, -3);
    lua_pop(L, 1);
  }
  return lua_touserdata(L, -1);
}

void draft_note_write(lua_State *L, const draft *self) {
  hold_refuse(L, self->opener_id, HOLD_DRAFT, self->path);
}

int draft_note_path(lua_State *L) {
  if (!hold_is_possible(runtime_of(L)) || lua_type(L, 1) != LUA_TSTRING) return 0;
  const draft *named = draft_push(L, lua_tostring(L, 1));
  if (named) draft_note_write(L, named);
  return 0;
}

/* Work that leaves a writer open is not kept, since its reuse would open none. */
static bool is_closed(hold_buffer *unused) {
  (void)unused;
  return false;
}

int draft_expect_rows(lua_State *L) {
  draft *self = lua_touserdata(L, 1);
  self->takes_rows = true;
  self->opener.flush = is_closed;
  record_floor_of(runtime_of(L))->writers++;
  hold_for_buffer(runtime_of(L), &self->opener);
  return 0;
}

int draft_place_row(lua_State *L) {
  const draft *self = lua_touserdata(L, 1);
  int64_t reach = hold_place_row(L, self->opener_id, self->path);
  if (reach == 0) return 0;
  lua_pushinteger(L, hold_current_id(runtime_of(L)));
  lua_pushinteger(L, reach);
  return 2;
}
