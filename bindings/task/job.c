#include "job.h"

#include <string.h>

#include "bindings/describe/label.h"
#include "bindings/errors/check.h"
#include "bindings/runtime/bundled.h"
#include "chain.h"
#include "task.h"

enum { DEEPEST_NESTING = 50 };

static const char *const OPTION_NAMES[JOB_OPTION_COUNT + 1] = {
    "name",     "timeout", "retry", "record", "version", "deadline", "delay",
    "priority", "needs",   "key",   "cost",   "slots",   "bytes",    NULL,
};

static const unsigned MAY_BE_COMPUTED = 1U << JOB_NAME | 1U << JOB_PRIORITY | 1U << JOB_KEY |
                                        1U << JOB_COST | 1U << JOB_SLOTS | 1U << JOB_BYTES;

const job JOB_DEFAULTS = {
    .timeout_ns = WEIR_NEVER, .deadline_ns = WEIR_NEVER, .slots = 1, .cost = 1};

void job_open(lua_State *L) {
  runtime *rt = runtime_of(L);
  lua_createtable(L, JOB_OPTION_COUNT, 0);
  for (int option = 0; option < JOB_OPTION_COUNT; option++) {
    rt->job_option_names[option] = lua_pushstring(L, OPTION_NAMES[option]);
    lua_rawseti(L, -2, option + 1);
  }
  lua_rawsetp(L, LUA_REGISTRYINDEX, OPTION_NAMES);
}

static job_option check_option_name(lua_State *L, int index, int type) {
  if (type == LUA_TSTRING) {
    const char *name = lua_tostring(L, index);
    const char *const *interned = runtime_of(L)->job_option_names;
    for (int option = 0; option < JOB_OPTION_COUNT; option++) {
      if (name == interned[option]) return (job_option)option;
    }
  }
  return (job_option)check_choice(L, index, "option", OPTION_NAMES);
}

static void check_text(lua_State *L, const char *name) {
  if (!lua_tostring(L, -1)) weir_bad_value(L, -1, name, "a string");
}

static void check_label(lua_State *L) {
  size_t length = 0;
  const char *text = lua_tolstring(L, -1, &length);
  if (length == 0 || strlen(text) != length) {
    weir_bad_value(L, -1, "record", "a label: a string that is not empty and has no NUL");
  }
}

static void check_version(lua_State *L) {
  if (!lua_isstring(L, -1)) weir_bad_value(L, -1, "version", "a number or a string");
}

/* A number stays as it is; a table is replaced with a checked copy. */
static void check_retry(lua_State *L) {
  if (!lua_istable(L, -1)) {
    check_count(L, -1, "retry", 0);
    return;
  }
  bundled_push_field(L, "weir.flow.retry", "policy");
  lua_insert(L, -2);
  lua_call(L, 1, 1);
}

static int64_t check_priority(lua_State *L) {
  int whole = 0;
  lua_Integer priority = lua_type(L, -1) == LUA_TNUMBER ? lua_tointegerx(L, -1, &whole) : 0;
  if (!whole) weir_bad_value(L, -1, "priority", "an integer");
  return priority;
}

static void check_key(lua_State *L) {
  if (lua_type(L, -1) == LUA_TNUMBER && !lua_rawequal(L, -1, -1))
    weir_bad_value(L, -1, "key", "a value");
}

static void check_needs(lua_State *L) {
  if (!lua_istable(L, -1)) weir_bad_value(L, -1, "needs", "a list of tasks");
}

static double check_costs(lua_State *L) {
  double plain = 1;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    double cost = check_cost(L, -1, "cost");
    if (lua_isinteger(L, -2) && lua_tointeger(L, -2) == 1) {
      plain = cost;
    } else if (lua_type(L, -2) != LUA_TSTRING) {
      weir_bad_value(L, -3, "cost", "a number, or amounts by quota name");
    }
  }
  return plain;
}

/* Checks the value on top. Returns whether it is needed as a Lua value from here on. */
static bool check_value(lua_State *L, job *self, job_option option) {
  const char *name = OPTION_NAMES[option];
  switch (option) {
    case JOB_NAME: check_text(L, name); return true;
    case JOB_RECORD: check_label(L); return true;
    case JOB_VERSION: check_version(L); return true;
    case JOB_RETRY: check_retry(L); return true;
    case JOB_NEEDS: check_needs(L); return true;
    case JOB_KEY: check_key(L); return true;
    case JOB_TIMEOUT: self->timeout_ns = check_time(L, -1, name); return false;
    case JOB_DEADLINE: self->deadline_ns = check_time(L, -1, name); return false;
    case JOB_DELAY: self->delay_ns = check_time(L, -1, name); return false;
    case JOB_PRIORITY: self->priority = check_priority(L); return false;
    case JOB_SLOTS: self->slots = check_count(L, -1, name, 1); return false;
    case JOB_BYTES: self->bytes = check_bytes(L, -1, name); return false;
    case JOB_COST:
      self->cost = lua_istable(L, -1) ? check_costs(L) : check_cost(L, -1, name);
      return lua_istable(L, -1);
  }
  return false;
}

void job_take_option(lua_State *L, job *self, job_option option) {
  unsigned bit = 1U << option;
  self->given |= bit;
  if ((bit & MAY_BE_COMPUTED) && lua_isfunction(L, -1)) {
    self->computed |= bit;
  } else if (!check_value(L, self, option)) {
    lua_pop(L, 1);
    return;
  }
  self->at[option] = lua_gettop(L);
}

void job_compute(lua_State *L, job *self, int first, int count) {
  for (job_option option = JOB_NAME; self->computed >> option; option++) {
    if (!(self->computed >> option & 1)) continue;
    if (count > 1) stack_reserve(L, count + LUA_MINSTACK);
    lua_pushvalue(L, self->at[option]);
    for (int i = 0; i < count; i++) lua_pushvalue(L, first + i);
    lua_call(L, count, 1);
    bool absent = lua_isnil(L, -1);
    if (absent) self->given &= ~(1U << option);
    self->at[option] = !absent && check_value(L, self, option) ? lua_gettop(L) : 0;
  }
  self->computed = 0;
}

void job_check_inner(lua_State *L, const job *self) {
  for (job_option option = JOB_DEADLINE; self->given >> option; option++) {
    if (!job_has(self, option)) continue;
    weir_misuse(L, "option '%s' applies to a whole task, not to a step inside one",
                OPTION_NAMES[option]);
  }
}

/* Takes the table's options, and returns its number of steps. */
static lua_Integer read_options(lua_State *L, int table, job *self) {
  lua_Integer last_step = 0;
  lua_pushnil(L);
  while (lua_next(L, table)) {
    int key_type = lua_type(L, -2);
    lua_Integer position = key_type == LUA_TNUMBER ? lua_tointeger(L, -2) : 0;
    if (position > 0) {
      if (position > last_step) last_step = position;
      lua_pop(L, 1);
      continue;
    }
    job_option option = check_option_name(L, -2, key_type);
    job_take_option(L, self, option);
    if (self->at[option]) lua_pushvalue(L, -2); /* lua_next wants the key on top */
  }
  return last_step;
}

static void read_at_depth(lua_State *L, int index, job *self, int depth);

/* Pushes step `position` of the table as a callable. */
static void push_step(lua_State *L, int table, lua_Integer position, int depth) {
  int type = lua_rawgeti(L, table, position);
  if (type == LUA_TFUNCTION) return;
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
  if (depth > DEEPEST_NESTING) {
    weir_misuse(L, "bad job: its steps are nested more than %d deep", DEEPEST_NESTING);
  }
  stack_reserve(L, 2 * JOB_OPTION_COUNT + LUA_MINSTACK);
  int type = lua_type(L, index);
  if (type == LUA_TUSERDATA && chain_load(L, index, self)) return;
  *self = JOB_DEFAULTS;
  self->body = index;
  if (is_callable(L, index)) return;
  if (type != LUA_TTABLE) weir_bad_value(L, index, "job", "a function or a table of steps");
  push_body(L, index, read_options(L, index, self), depth);
  self->body = lua_gettop(L);
}

void job_read(lua_State *L, int index, job *self) { read_at_depth(L, index, self, 1); }
