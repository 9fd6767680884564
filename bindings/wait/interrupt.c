#include "interrupt.h"

#include "bindings/base/runner.h"
#include "bindings/base/stop.h"
#include "bindings/text/script_line.h"
#include "frame.h"

/* All but TICK_NS count ticks. It takes two ticks to prove that a whole one has passed. */
enum { TICK_NS = 10000000, LONG_TURN = 2, WARN_AFTER = 26, FORCE_AFTER = 100 };

/* What a task may still do to tidy up once other cancelled tasks have used up the second that they
 * all share. Each takes about a millisecond at most. */
enum { LAST_INSTRUCTIONS = 100000, LAST_RAISES = 100 };

static void on_hook(lua_State *L, lua_Debug *event);

static unsigned turn_length(const watchdog *self) { return self->ticks - self->began; }

/* Safe in a signal handler. A hook of the script's own, such as a profiler's, is put back later. */
static void arm_after(watchdog *self, lua_State *L, int instructions) {
  lua_Hook present = lua_gethook(L);
  if (present && present != on_hook) {
    self->saved_hook = present;
    self->saved_mask = lua_gethookmask(L);
    self->saved_count = lua_gethookcount(L);
    self->saved_thread = L;
  }
  lua_sethook(L, on_hook, LUA_MASKCOUNT, instructions);
}

static void arm(watchdog *self, lua_State *L) { arm_after(self, L, 1); }

static bool is_armed(lua_State *L) { return lua_gethook(L) == on_hook; }

static void disarm(watchdog *self, lua_State *L) {
  if (self->saved_thread != L) {
    lua_sethook(L, NULL, 0, 0);
    return;
  }
  self->saved_thread = NULL;
  lua_sethook(L, self->saved_hook, self->saved_mask, self->saved_count);
}

/* Arming visits every call frame. Deep in a recursion that takes longer than a tick, and doing it
 * at each would leave the script no time at all. */
static void arm_unless_throttled(watchdog *self, lua_State *L) {
  uint64_t began_ns = uv_hrtime();
  if (began_ns < self->throttled_until_ns) return;
  arm(self, L);
  self->throttled_until_ns = began_ns + 4 * (uv_hrtime() - began_ns);
}

static void on_tick(weir_ticker *ticker, int ticks) {
  runtime *rt = &weir_container_of(ticker, wait_floor, watchdog.ticker)->below;
  watchdog *self = &wait_floor_of(rt)->watchdog;
  lua_State *running = rt->running;
  self->ticks += (unsigned)ticks;
  if (!rt->loop.clock.is_virtual) rt->loop.end_batch = 1; /* a virtual run must repeat exactly */
  if (turn_length(self) < LONG_TURN) return;
  if (running) {
    arm_unless_throttled(self, running);
  } else {
    self->ticking = false;
    weir_ticker_set(ticker, 0);
  }
}

WEIR_OUT_OF_LINE void interrupt_arm_timeout(runtime *rt, runner *current) {
  frame *timed = current->unarmed;
  unsigned ticks = turn_length(&wait_floor_of(rt)->watchdog);
  int64_t spent_ns = ticks < LONG_TURN ? 0 : (int64_t)(ticks - 1) * TICK_NS;
  current->unarmed = NULL;
  frame_set_timer(timed, weir_time_latest(timed->timeout_ns - spent_ns, 0));
}

/* Does for the loop what cannot wait until this task does. */
static void handle_ticks(lua_State *L, runtime *rt, runner *current) {
  watchdog *self = &wait_floor_of(rt)->watchdog;
  unsigned unhandled = self->ticks - self->handled;
  if (unhandled == 0) return;
  self->handled += unhandled;
  if (current->fiber.scope->cancelled) {
    rt->loop.cancelled_ticks += unhandled < turn_length(self) ? unhandled : turn_length(self);
  }
  stop_handle_requests(rt);
  inbox_deliver(&rt->inbox);
  if (current->unarmed) interrupt_arm_timeout(rt, current);
  if (!rt->loop.clock.is_virtual) weir_clock_fire(&rt->loop.clock);
  if (turn_length(self) >= WARN_AFTER && !current->warned && weir_loop_others_due(&rt->loop)) {
    current->warned = true;
    wait_floor_of(rt)->hooks.warn_of_long_turn(L);
  }
}

/* Whether cancelled code, in any task, has computed for a second since this scope was cancelled. */
static bool is_overdue(const runtime *rt, const weir_scope *cancelled) {
  return rt->loop.cancelled_ticks - cancelled->cancelled_at >= FORCE_AFTER;
}

/* The scope whose error the running code is to get, if any. */
static weir_scope *handle_interrupt(lua_State *L, runtime *rt) {
  wait_floor *state = wait_floor_of(rt);
  if (L != rt->running) return NULL; /* a new coroutine has inherited the hook */
  bool out_of_instructions = lua_gethookcount(L) == LAST_INSTRUCTIONS;
  if (rt->loop.budget.alarmed) state->hooks.collect_garbage(L);
  bool is_long = turn_length(&state->watchdog) >= LONG_TURN;
  if (is_long) handle_ticks(L, rt, rt->current);
  weir_scope *cancelled = rt->current->fiber.scope->cancelled;
  if (!cancelled) return NULL;
  if (!cancelled->raised) return is_long ? cancelled : NULL;
  /* Code that has had the error may be tidying up. */
  if (!cancelled->forced && (is_long || out_of_instructions) && is_overdue(rt, cancelled)) {
    cancelled->forced = true;
    arm(&state->watchdog, L);
  }
  return cancelled->forced ? cancelled : NULL;
}

static void on_hook(lua_State *L, lua_Debug *event) {
  runtime *rt = runtime_of(L);
  weir_scope *cancelled = handle_interrupt(L, rt);
  if (!cancelled) {
    disarm(&wait_floor_of(rt)->watchdog, L);
    return;
  }
  lua_getinfo(L, "S", event);
  if (!script_owns_frame(event)) return; /* weir's own Lua is never cut off halfway */
  if (!cancelled->forced) disarm(&wait_floor_of(rt)->watchdog, L);
  interrupt_note_raise(L, cancelled);
  frame_push_error(L, cancelled);
  lua_error(L);
}

WEIR_RARE static void poll_armed(lua_State *L) {
  runtime *rt = runtime_of(L);
  if (!handle_interrupt(L, rt)) disarm(&wait_floor_of(rt)->watchdog, L);
}

void interrupt_poll(lua_State *L) {
  if (is_armed(L)) poll_armed(L);
}

void interrupt_soon(runtime *rt) {
  lua_State *L = rt->running;
  if (L && !(is_armed(L) && lua_gethookcount(L) == 1)) arm(&wait_floor_of(rt)->watchdog, L);
}

WEIR_OUT_OF_LINE void interrupt_follow(lua_State *L) {
  runtime *rt = runtime_of(L);
  const weir_scope *cancelled = rt->current->fiber.scope->cancelled;
  if (!cancelled) return;
  if (cancelled->forced) {
    arm(&wait_floor_of(rt)->watchdog, L);
  } else if (cancelled->raised && is_overdue(rt, cancelled) && !is_armed(L)) {
    arm_after(&wait_floor_of(rt)->watchdog, L, LAST_INSTRUCTIONS);
  }
}

void interrupt_note_raise(lua_State *L, weir_scope *cancelled) {
  runtime *rt = runtime_of(L);
  if (cancelled->raised < LAST_RAISES) cancelled->raised++;
  if (cancelled->forced || L != rt->running || !is_overdue(rt, cancelled)) return;
  if (cancelled->raised == LAST_RAISES) {
    cancelled->forced = true;
    arm(&wait_floor_of(rt)->watchdog, L);
  } else if (cancelled->raised == 1) {
    arm_after(&wait_floor_of(rt)->watchdog, L, LAST_INSTRUCTIONS);
  }
}

WEIR_RARE void interrupt_start_ticking(runtime *rt) {
  wait_floor_of(rt)->watchdog.ticking = true;
  weir_ticker_set(&wait_floor_of(rt)->watchdog.ticker, TICK_NS);
}

bool interrupt_open(runtime *rt) {
  return weir_ticker_open(&wait_floor_of(rt)->watchdog.ticker, on_tick);
}

void interrupt_close(runtime *rt) { weir_ticker_close(&wait_floor_of(rt)->watchdog.ticker); }
