#include "queue.h"

#include <math.h>

#include "bindings/errors/check.h"
#include "bindings/errors/errors.h"
#include "bindings/record/hold.h"
#include "bindings/runtime/bundled.h"
#include "bindings/runtime/drain.h"
#include "bindings/wait/wait.h"
#include "engine/aside.h"
#include "listeners.h"
#include "push.h"
#include "queue_options.h"

enum { DEFAULT_LIMIT = 3, DEFAULT_CAPACITY = 1024, DEFAULT_MAX_BYTES = 256 << 20 };

static const char TAG = 0;

queue *queue_create(lua_State *L, size_t quota_room) {
  queue *self = lua_newuserdatauv(L, sizeof *self + quota_room * sizeof(weir_quota), QUEUE_VALUES);
  *self = (queue){.tag = &TAG, .timeout_ns = WEIR_NEVER, .deadline_ns = WEIR_NEVER};
  self->id = ++runtime_of(L)->queue_count;
  weir_queue_init(&self->core, &runtime_of(L)->loop);
  weir_list_init(&self->failures.kept);
  self->core.bounds.limit = DEFAULT_LIMIT;
  self->core.capacity = DEFAULT_CAPACITY;
  self->core.max_bytes = DEFAULT_MAX_BYTES;
  self->core.quotas = self->quotas;
  shared_push(L, QUEUE_METATABLE);
  lua_setmetatable(L, -2);
  return self;
}

queue *queue_check(lua_State *L) {
  queue *self = lua_touserdata(L, 1);
  if (!self || lua_rawlen(L, 1) < sizeof *self || self->tag != &TAG) {
    weir_bad_value(L, 1, "self", "a queue (call its methods with ':')");
  }
  return self;
}

void queue_get(lua_State *L, const queue *self, queue_value which) {
  anchor_push(&runtime_of(L)->anchors, L, self->anchor);
  lua_getiuservalue(L, -1, (int)which);
  lua_remove(L, -2);
}

void queue_note_cause(lua_State *L, queue *self, int index) {
  if (self->has_cause || self->core.cancelled) return;
  self->has_cause = true;
  lua_pushvalue(L, index);
  anchor_push(&runtime_of(L)->anchors, L, self->anchor);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, QUEUE_CAUSE);
  lua_pop(L, 1);
}

void queue_need_finalizer(lua_State *L, int index) {
  queue *self = lua_touserdata(L, index);
  if (self->finalized) return;
  self->finalized = true;
  index = lua_absindex(L, index);
  shared_push(L, FINALIZED_QUEUE_METATABLE);
  lua_setmetatable(L, index);
}

bool queue_is_own(lua_State *L, const queue *self) {
  const worker *running = runtime_of(L)->current;
  return running && weir_task_principal(running->fiber.task)->queue == &self->core;
}

static void push_bound(lua_State *L, int64_t bound) {
  if (bound == WEIR_UNBOUNDED) {
    lua_pushnumber(L, HUGE_VAL);
  } else {
    lua_pushinteger(L, bound);
  }
}

/* As an integer if it is one but for rounding, so that "5/s" reads back as 5. */
static void push_amount(lua_State *L, double amount) {
  double whole = round(amount);
  if (fabs(amount - whole) <= amount * 1e-14 && whole < 0x1p53) {
    lua_pushinteger(L, (lua_Integer)whole);
  } else {
    lua_pushnumber(L, amount);
  }
}

static int queue_limit(lua_State *L) {
  queue *self = queue_check(L);
  if (!lua_isnoneornil(L, 2)) queue_set_limit(L, self, 2);
  push_bound(L, self->core.bounds.limit);
  return 1;
}

static int queue_rate(lua_State *L) {
  queue *self = queue_check(L);
  const weir_rate *rate = &self->core.bounds.rate;
  if (!lua_isnoneornil(L, 2) || !lua_isnoneornil(L, 3)) {
    double per_second = check_rate(L, 2, "rate");
    double burst = lua_isnoneornil(L, 3) ? rate->burst : check_burst(L, 3);
    weir_queue_set_rate(&self->core, per_second, burst);
  }
  push_amount(L, WEIR_SECOND / rate->interval_ns);
  push_amount(L, rate->burst);
  return 2;
}

static int queue_pause(lua_State *L) {
  weir_queue_set_paused(&queue_check(L)->core, true);
  return 0;
}

static int queue_resume(lua_State *L) {
  weir_queue_set_paused(&queue_check(L)->core, false);
  weir_queue_end_holds(&queue_check(L)->core);
  return 0;
}

static void cancel(lua_State *L, queue *self) {
  hold_answer_unfinished(runtime_of(L), self);
  weir_queue_cancel(&self->core);
}

static int queue_cancel(lua_State *L) {
  cancel(L, queue_check(L));
  return 0;
}

static int queue_length(lua_State *L) {
  const weir_queue *core = &queue_check(L)->core;
  lua_pushinteger(L, core->unfinished - core->withheld);
  return 1;
}

static int queue_stats(lua_State *L) {
  const weir_queue *core = &queue_check(L)->core;
  const struct {
    const char *name;
    int64_t value;
  } counts[] = {
      {"waiting", weir_queue_waiting(core)},
      {"running", core->running},
      {"done", core->settled[WEIR_SUCCEEDED]},
      {"failed", core->settled[WEIR_FAILED]},
      {"cancelled", core->settled[WEIR_DROPPED]},
      {"retried", core->retried},
      {"bytes", core->bytes},
      {"limit", core->bounds.limit},
  };
  lua_createtable(L, 0, sizeof counts / sizeof *counts);
  for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
    push_bound(L, counts[i].value);
    lua_setfield(L, -2, counts[i].name);
  }
  return 1;
}

/* Waits, shielded, for a cancelled queue; then raises the value on top, if asked to. */
static int join(lua_State *L, int status, lua_KContext then_raise) {
  queue *self = lua_touserdata(L, 1);
  /* A task of the queue may be waiting, shielded too, for this one. */
  if (status == LUA_YIELD && runtime_of(L)->current->fiber.wait.deadlocked) wait_end(L);
  if (self->core.unfinished == 0 || !wait_is_possible(L) || queue_is_own(L, self)) {
    return then_raise ? lua_error(L) : 0;
  }
  weir_fiber *fiber = &runtime_of(L)->current->fiber;
  weir_queue_await_empty(&self->core, fiber);
  fiber->wait.shielded = true;
  return lua_yieldk(L, 0, then_raise, join);
}

typedef enum wait_mode {
  PLAIN,
  CLOSING,         /* as a <close> variable, whose tasks must not outlive it */
  CLOSING_IN_DRAIN /* likewise, with the drain's error on its way out */
} wait_mode;

static void raise_outcome(lua_State *L, queue *self) {
  runtime *rt = runtime_of(L);
  if (self->core.left_undone && weir_task_principal(rt->current->fiber.task) == rt->main_task) {
    self->core.left_undone = false;
    drain_raise(L);
  }
  if (self->failures.unseen > 0) hold_answer_failures(rt, self);
  failures_raise_unseen(L, &self->failures);
}

static int wait_until_empty(lua_State *L, int status, lua_KContext mode) {
  (void)status;
  queue *self = lua_touserdata(L, 1);
  worker *waiter = worker_check(L);
  if (mode != PLAIN && wait_was_interrupted(waiter)) {
    cancel(L, self);
    wait_push_interruption(L);
    return join(L, LUA_OK, true);
  }
  wait_end(L);
  if (weir_queue_is_done(&self->core)) {
    if (mode != CLOSING_IN_DRAIN) raise_outcome(L, self);
    return 0;
  }
  if (queue_is_own(L, self)) {
    weir_push_error(L, "deadlock", "deadlock: a task of queue '%s' waits for all of that queue",
                    self->name);
    return lua_error(L);
  }
  weir_queue_await_empty(&self->core, &wait_check(L)->fiber);
  return lua_yieldk(L, 0, mode, wait_until_empty);
}

static int queue_wait(lua_State *L) {
  queue_check(L);
  return wait_until_empty(L, LUA_OK, PLAIN);
}

static int queue_close(lua_State *L) {
  weir_queue_close(&queue_check(L)->core);
  return wait_until_empty(L, LUA_OK, PLAIN);
}

static int close_in_block(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  weir_queue_close(&queue_check(L)->core);
  return wait_until_empty(L, status, lua_isnoneornil(L, 2) ? CLOSING : CLOSING_IN_DRAIN);
}

/* (queue, error or nil) */
static int queue_leave_block(lua_State *L) {
  queue *self = queue_check(L);
  if (lua_isnoneornil(L, 2) || error_is_drain(L, 2)) return drain_outwait(L, 2, close_in_block);
  cancel(L, self);
  return join(L, LUA_OK, false);
}

static int queue_tostring(lua_State *L) {
  lua_pushfstring(L, "queue '%s'", queue_check(L)->name);
  return 1;
}

static int queue_collect(lua_State *L) {
  queue *self = lua_touserdata(L, 1);
  self->finalized = false;
  if (self->holds > 0) { /* another finalizer has brought it back */
    queue_need_finalizer(L, 1);
  } else {
    self->core.cancelled = self->core.closed = true; /* one may yet */
    weir_queue_free(&self->core);
  }
  return 0;
}

/* The methods' table is on top. */
static void add_metatable(lua_State *L, shared_value which, lua_CFunction collect) {
  static const luaL_Reg metamethods[] = {
      {"__len", queue_length},
      {"__close", queue_leave_block},
      {"__tostring", queue_tostring},
      {NULL, NULL},
  };
  luaL_newlib(L, metamethods);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, "__index");
  lua_pushliteral(L, "weir.queue");
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "__name");
  lua_setfield(L, -2, "__metatable");
  if (collect) {
    lua_pushcfunction(L, collect);
    lua_setfield(L, -2, "__gc");
  }
  shared_set(L, which);
}

void queue_open(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"push", push_back},
      {"unshift", push_front},
      {"try_push", push_try},
      {"limit", queue_limit},
      {"rate", queue_rate},
      {"pause", queue_pause},
      {"resume", queue_resume},
      {"wait", queue_wait},
      {"close", queue_close},
      {"cancel", queue_cancel},
      {"stats", queue_stats},
      {"on", listeners_add},
      {NULL, NULL},
  };
  static const bundled_field composed[] = {
      {"map", "weir.flow.map", "map"},
      {"stream", "weir.flow.stream", "stream"},
      {"graph", "weir.flow.graph", "graph"},
      {NULL, NULL, NULL},
  };
  luaL_newlib(L, methods);
  bundled_add_lazily(L, composed);
  add_metatable(L, QUEUE_METATABLE, NULL);
  add_metatable(L, FINALIZED_QUEUE_METATABLE, queue_collect);
  lua_pop(L, 1);

  queue *fallback = queue_create(L, 0);
  snprintf(fallback->name, sizeof fallback->name, "default");
  int64_t limit = runtime_of(L)->settings.default_limit;
  if (limit > 0) fallback->core.bounds.limit = limit;
  shared_set(L, DEFAULT_QUEUE);
}
