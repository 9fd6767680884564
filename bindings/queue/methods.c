#include "methods.h"

#include <math.h>

#include "bindings/base/bundled.h"
#include "bindings/base/check.h"
#include "close.h"
#include "floor.h"
#include "push.h"
#include "queue_options.h"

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
      {"cancelled", core->settled[WEIR_CANCELLED]},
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

static int queue_on(lua_State *L) {
  static const char *const events[] = {"done", "retry", "failed", NULL};
  queue *owner = queue_check(L);
  int event = QUEUE_ON_DONE + check_choice(L, 2, "event", events);
  check_callable(L, 3, "listener");
  if (lua_getiuservalue(L, 1, event) == LUA_TNIL) {
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, 1, event);
  }
  lua_pushvalue(L, 3);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  owner->listened |= 1U << event;
  return 0;
}

static int queue_tostring(lua_State *L) {
  lua_pushfstring(L, "queue '%s'", queue_check(L)->name);
  return 1;
}

static int queue_collect(lua_State *L) {
  queue *self = lua_touserdata(L, 1);
  self->finalized = false;
  if (self->references > 0) { /* another finalizer has brought it back */
    queue_need_finalizer(L, 1);
  } else {
    self->core.cancelled = self->core.closed = true; /* a finalizer may still bring it back */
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
      {"on", queue_on},
      {NULL, NULL},
  };
  static const bundled_field composed[] = {
      {"each", "weir.flow.map", "each"},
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
