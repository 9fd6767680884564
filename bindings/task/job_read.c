#include "job_read.h"

#include "bindings/base/check.h"
#include "chain.h"

enum { MAX_NESTING = 50 };

/* Short strings are interned, so the address of a key tells which option it names. */
static job_option find_option(lua_State *L, int key, const void *address) {
  const void *const *interned = task_floor_of(runtime_of(L))->job_option_names;
  for (int option = 0; option < JOB_OPTION_COUNT; option++) {
    if (address == interned[option]) return (job_option)option;
  }
  return job_check_option_name(L, key);
}

/* Takes the table's options, and returns its number of steps. */
static lua_Integer read_options(lua_State *L, int table, job *self) {
  lua_Integer last_step = 0;
  lua_pushnil(L);
  for (int key = lua_gettop(L); lua_next(L, table);) {
    const void *address = lua_topointer(L, key);
    lua_Integer position = address ? 0 : lua_tointeger(L, key);
    if (position > 0) {
      if (position > last_step) last_step = position;
      lua_settop(L, key);
      continue;
    }
    job_option option = find_option(L, key, address);
    job_take_option(L, self, option);
    if (!self->at[option]) continue;
    lua_pushvalue(L, key); /* lua_next wants the key on top */
    key += 2;
  }
  return last_step;
}

static void read_at_depth(lua_State *L, int index, job *self, int depth);

/* Replaces the step on top, which is of `type` and no function, with a callable. */
WEIR_OUT_OF_LINE static void read_step(lua_State *L, int type, lua_Integer position, int depth) {
  int step = lua_gettop(L);
  if (type != LUA_TTABLE && !is_callable(L, step)) {
    weir_bad_value(L, step, lua_pushfstring(L, "step %I", position),
                   "a function or a table of steps");
  }
  job inner;
  read_at_depth(L, step, &inner, depth + 1);
  job_check_inner(L, &inner);
  if (inner.given) {
    chain_push(L, &inner);
  } else {
    lua_pushvalue(L, inner.body);
  }
  lua_replace(L, step);
  lua_settop(L, step);
}

/* Pushes step `position` of the table as a callable. */
static void push_step(lua_State *L, int table, lua_Integer position, int depth) {
  int type = lua_rawgeti(L, table, position);
  if (type != LUA_TFUNCTION) read_step(L, type, position, depth);
}

static void push_body(lua_State *L, int table, lua_Integer count, int depth) {
  if (count == 0) weir_misuse(L, "bad job: it has no steps, or its only step is nil");
  if (count == 1) {
    push_step(L, table, 1, depth);
    return;
  }
  lua_createtable(L, (int)lua_rawlen(L, table), 0);
  for (lua_Integer position = 1; position <= count; position++) {
    push_step(L, table, position, depth);
    lua_rawseti(L, -2, position);
  }
  chain_push_steps(L);
}

static void read_at_depth(lua_State *L, int index, job *self, int depth) {
  if (depth > MAX_NESTING) {
    weir_misuse(L, "bad job: its steps are nested more than %d deep", MAX_NESTING);
  }
  stack_reserve(L, 2 * JOB_OPTION_COUNT + LUA_MINSTACK);
  int type = lua_type(L, index);
  if (type == LUA_TUSERDATA && chain_load(L, index, self)) return;
  *self = JOB_DEFAULTS;
  self->body = index;
  if (type == LUA_TFUNCTION) return;
  if (luaL_getmetafield(L, index, "__call") != LUA_TNIL) {
    lua_pop(L, 1);
    return;
  }
  if (type != LUA_TTABLE) weir_bad_value(L, index, "job", "a function or a table of steps");
  push_body(L, index, read_options(L, index, self), depth);
  self->body = lua_gettop(L);
}

void job_read(lua_State *L, int index, job *self) { read_at_depth(L, index, self, 1); }
