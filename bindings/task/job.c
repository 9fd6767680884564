#include "job.h"

#include <string.h>

#include "bindings/base/bundled.h"
#include "bindings/base/check.h"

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
    lua_pushstring(L, OPTION_NAMES[option]);
    task_floor_of(rt)->job_option_names[option] = lua_topointer(L, -1);
    lua_rawseti(L, -2, option + 1);
  }
  lua_rawsetp(L, LUA_REGISTRYINDEX, OPTION_NAMES);
}

WEIR_RARE job_option job_check_option_name(lua_State *L, int index) {
  return (job_option)check_choice(L, index, "option", OPTION_NAMES);
}

static void check_text(lua_State *L, const char *name) {
  if (!lua_tostring(L, -1)) weir_bad_value(L, -1, name, "a string");
}

WEIR_OUT_OF_LINE static void check_label(lua_State *L) {
  size_t length = 0;
  const char *text = lua_tolstring(L, -1, &length);
  if (length == 0 || strlen(text) != length) {
    weir_bad_value(L, -1, "record", "a label: a string that is not empty and has no NUL");
  }
}

WEIR_OUT_OF_LINE static void check_version(lua_State *L) {
  if (!lua_isstring(L, -1)) weir_bad_value(L, -1, "version", "a number or a string");
}

/* A number stays as it is; a table is replaced with a checked copy. */
static void check_retry(lua_State *L, int top, int type) {
  if (type != LUA_TTABLE) {
    check_count(L, top, "retry", 0);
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

static void check_key(lua_State *L, int top, int type) {
  if (type == LUA_TNUMBER && !lua_isinteger(L, top) && !lua_rawequal(L, top, top))
    weir_bad_value(L, top, "key", "a value");
}

static void check_needs(lua_State *L) {
  if (!lua_istable(L, -1)) weir_bad_value(L, -1, "needs", "a list of tasks");
}

WEIR_OUT_OF_LINE static double check_costs(lua_State *L) {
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

/* Checks the value on top, whose index and type are given. Returns whether it is needed as a Lua
 * value from here on. */
static bool check_value(lua_State *L, job *self, job_option option, int top, int type) {
  const char *name = OPTION_NAMES[option];
  switch (option) {
    case JOB_NAME: check_text(L, name); return true;
    case JOB_RECORD: check_label(L); return true;
    case JOB_VERSION: check_version(L); return true;
    case JOB_RETRY: check_retry(L, top, type); return true;
    case JOB_NEEDS: check_needs(L); return true;
    case JOB_KEY: check_key(L, top, type); return true;
    case JOB_TIMEOUT: self->timeout_ns = check_time(L, top, name); return false;
    case JOB_DEADLINE: self->deadline_ns = check_time(L, top, name); return false;
    case JOB_DELAY: self->delay_ns = check_time(L, top, name); return false;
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
  int top = lua_gettop(L);
  int type = lua_type(L, top);
  self->given |= bit;
  if ((bit & MAY_BE_COMPUTED) && type == LUA_TFUNCTION) {
    self->computed |= bit;
  } else if (!check_value(L, self, option, top, type)) {
    lua_settop(L, top - 1);
    return;
  }
  self->at[option] = top;
}

void job_compute(lua_State *L, job *self, int first, int count) {
  for (unsigned left = self->computed; left; left &= left - 1) {
    job_option option = (job_option)__builtin_ctz(left);
    if (count > 1) stack_reserve(L, count + LUA_MINSTACK);
    lua_pushvalue(L, self->at[option]);
    for (int i = 0; i < count; i++) lua_pushvalue(L, first + i);
    lua_call(L, count, 1);
    int top = lua_gettop(L);
    int type = lua_type(L, top);
    bool absent = type == LUA_TNIL;
    if (absent) self->given &= ~(1U << option);
    self->at[option] = !absent && check_value(L, self, option, top, type) ? top : 0;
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
