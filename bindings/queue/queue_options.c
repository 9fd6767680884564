#include "queue_options.h"

#include <math.h>

#include "bindings/base/check.h"
#include "bindings/base/no_memory.h"
#include "bindings/task/job.h"
#include "bindings/text/script_line.h"
#include "floor.h"

/* The stack of queue_new. */
enum { OPTIONS = 1, QUOTA_NAMES, QUEUE };

typedef struct windows {
  int count;
  double amounts[QUEUE_MAX_QUOTAS];
  int64_t periods_ns[QUEUE_MAX_QUOTAS];
} windows;

/* Leaves the option on top, and tells whether it was given. */
static bool option(lua_State *L, const char *name) {
  lua_settop(L, QUEUE);
  return lua_getfield(L, OPTIONS, name) != LUA_TNIL;
}

void queue_set_limit(lua_State *L, queue *self, int index) {
  static const char *const names[] = {"min", "max", NULL};
  if (!lua_istable(L, index)) {
    int64_t limit = check_count(L, index, "limit", 1);
    weir_queue_set_limit(&self->core, limit, limit);
    return;
  }
  weir_check_options(L, index, names);
  index = lua_absindex(L, index);
  int64_t min = lua_getfield(L, index, "min") == LUA_TNIL ? 1 : check_count(L, -1, "limit.min", 1);
  lua_getfield(L, index, "max");
  weir_queue_set_limit(&self->core, min, check_count(L, -1, "limit.max", min));
}

/* Adds the window on top. `name` is the stack index of its name, or 0. */
static void add_window(lua_State *L, windows *found, int name) {
  double period_seconds = 0;
  double amount = check_window(L, -1, "quota", &period_seconds);
  if (isinf(amount)) amount = 0x1p1000; /* its name stays known, and sums stay numbers */
  if (found->count == QUEUE_MAX_QUOTAS) {
    weir_misuse(L, "bad quota: a queue can have at most %d windows", QUEUE_MAX_QUOTAS);
  }
  found->amounts[found->count] = amount;
  found->periods_ns[found->count] = weir_time_from(period_seconds * WEIR_SECOND);
  if (name) {
    lua_pushvalue(L, name);
  } else {
    lua_pushboolean(L, false);
  }
  lua_rawseti(L, QUOTA_NAMES, ++found->count);
}

/* The value on top is a window or a table of them; a named entry may be a list of them again. */
static void add_windows(lua_State *L, windows *found, int name) {
  if (!lua_istable(L, -1)) {
    add_window(L, found, name);
    return;
  }
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (!name && lua_type(L, -2) == LUA_TSTRING) {
      add_windows(L, found, lua_absindex(L, -2));
    } else {
      add_window(L, found, name);
    }
  }
}

static void set_quotas(lua_State *L, queue *self, const windows *found) {
  if (found->count == 0) return;
  queue_need_finalizer(L, QUEUE);
  lua_pushvalue(L, QUOTA_NAMES);
  lua_setiuservalue(L, QUEUE, QUEUE_QUOTA_NAMES);
  self->gives_options = true;
  for (int i = 0; i < found->count; i++) {
    weir_budget *budget = &self->core.loop->budget;
    if (!weir_quota_init(&self->quotas[i], budget, found->amounts[i], found->periods_ns[i])) {
      memory_raise(L);
    }
    self->core.quota_count++;
  }
}

static void set_name(lua_State *L, queue *self) {
  label name = {0};
  self->has_name = option(L, "name");
  if (self->has_name) {
    size_t length = 0;
    const char *text = lua_tolstring(L, -1, &length);
    if (!text) weir_bad_value(L, -1, "name", "a string");
    label_add_text(&name, text, length, sizeof self->name - sizeof "...");
  } else if (!script_add_line(&name, L)) {
    label_add(&name, "?");
  }
  snprintf(self->name, sizeof self->name, "%.*s", (int)sizeof self->name - 1, name.text);
}

static void set_bounds(lua_State *L, queue *self) {
  weir_queue *core = &self->core;
  if (option(L, "limit")) queue_set_limit(L, self, -1);
  if (option(L, "key_limit")) core->key_bounds.limit = check_count(L, -1, "key_limit", 1);
  if (option(L, "capacity")) core->capacity = check_count(L, -1, "capacity", 1);
  if (option(L, "max_bytes")) core->max_bytes = check_bytes(L, -1, "max_bytes");
  double burst = option(L, "burst") ? check_burst(L, -1) : 1;
  double rate = option(L, "rate") ? check_rate(L, -1, "rate") : HUGE_VAL;
  double key_rate = option(L, "key_rate") ? check_rate(L, -1, "key_rate") : HUGE_VAL;
  core->bounds.rate = weir_rate_make(&core->loop->clock, rate, burst);
  core->key_bounds.rate = weir_rate_make(&core->loop->clock, key_rate, burst);
}

static void set_task_defaults(lua_State *L, queue *self) {
  job defaults = JOB_DEFAULTS;
  if (option(L, "timeout")) job_take_option(L, &defaults, JOB_TIMEOUT);
  if (option(L, "deadline")) job_take_option(L, &defaults, JOB_DEADLINE);
  if (option(L, "retry")) {
    job_take_option(L, &defaults, JOB_RETRY);
    lua_setiuservalue(L, QUEUE, QUEUE_RETRY);
  }
  self->timeout_ns = defaults.timeout_ns;
  self->deadline_ns = defaults.deadline_ns;
  self->retries = job_has(&defaults, JOB_RETRY);
  self->gives_attempts = self->retries || self->timeout_ns != WEIR_NEVER;
  if (job_has(&defaults, JOB_DEADLINE)) self->gives_options = true;
}

int queue_new(lua_State *L) {
  static const char *const names[] = {
      "name",      "limit",    "capacity", "max_bytes", "rate",    "burst",    "quota",
      "key_limit", "key_rate", "on_error", "retry",     "timeout", "deadline", NULL,
  };
  static const char *const on_error[] = {"continue", "stop", NULL};
  weir_check_options(L, OPTIONS, names);
  if (lua_isnoneornil(L, OPTIONS)) {
    lua_settop(L, 0);
    lua_newtable(L);
  }
  lua_settop(L, OPTIONS);
  lua_newtable(L);
  windows found = {0};
  if (option(L, "quota")) add_windows(L, &found, 0);
  lua_settop(L, QUOTA_NAMES);

  queue *self = queue_create(L, (size_t)found.count);
  set_name(L, self);
  set_bounds(L, self);
  set_quotas(L, self, &found);
  set_task_defaults(L, self);
  if (option(L, "on_error")) self->core.stop_on_failure = check_choice(L, -1, "on_error", on_error);
  lua_settop(L, QUEUE);
  if (self->core.loop->watched) queue_floor_of(runtime_of(L))->hooks.queue_created(L);
  return 1;
}
