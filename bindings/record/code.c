#include "code.h"

#include "bindings/base/bundled.h"
#include "bindings/task/chain.h"
#include "floor.h"

void code_open(lua_State *L) {
  lua_newtable(L);
  shared_set(L, CHUNKS);
}

void code_note_chunk(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TFUNCTION || lua_iscfunction(L, index)) return;
  shared_push(L, CHUNKS);
  lua_pushvalue(L, index);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  lua_pop(L, 1);
}

static void mix(uint64_t *hash, uint64_t value) {
  *hash = (*hash ^ *hash >> 32 ^ value) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Closures that are made anew for each push get the same hash. */
static void mix_step(lua_State *L, void *hash) {
  if (lua_type(L, -1) != LUA_TFUNCTION) return;
  lua_Debug about;
  mix(hash, (uintptr_t)lua_tocfunction(L, -1));
  lua_pushvalue(L, -1);
  lua_getinfo(L, ">S", &about);
  mix(hash, (uintptr_t)about.source);
  mix(hash, (uint64_t)about.linedefined << 32 | (uint32_t)about.lastlinedefined);
}

static bool is_latest(lua_State *L, int label, int body) {
  const void *const *latest = runtime_of(L)->shared_addresses;
  return lua_topointer(L, label) == latest[LAST_LABEL] &&
         lua_topointer(L, body) == latest[LAST_BODY];
}

void code_check(lua_State *L, int label, int body, lua_Integer row) {
  record_floor *all = record_floor_of(runtime_of(L));
  if (is_latest(L, label, body) && (row == 0 || row > all->last_since)) return;
  uint64_t place = 0;
  chain_each_step(L, body, mix_step, &place);
  bundled_push_field(L, "weir.resume", "check_code");
  lua_pushvalue(L, label);
  lua_pushvalue(L, body);
  lua_pushinteger(L, (lua_Integer)place);
  lua_pushinteger(L, row);
  lua_call(L, 4, 1);
  all->last_since = lua_tointeger(L, -1);
  lua_pop(L, 1);
  lua_pushvalue(L, label);
  shared_set(L, LAST_LABEL);
  lua_pushvalue(L, body);
  shared_set(L, LAST_BODY);
}

static void append_step(lua_State *L, void *unused) {
  (void)unused;
  lua_pushvalue(L, -1);
  lua_rawseti(L, 2, (lua_Integer)lua_rawlen(L, 2) + 1);
}

int code_steps_of(lua_State *L) {
  lua_settop(L, 1);
  lua_newtable(L);
  chain_each_step(L, 1, append_step, NULL);
  return 1;
}
