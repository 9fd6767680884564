/* The state of wait/. base/runtime.h says how the floors share one pointer. */
#ifndef BINDINGS_WAIT_FLOOR_H
#define BINDINGS_WAIT_FLOOR_H

#include "bindings/base/runtime.h"
#include "engine/platform.h"

/* See interrupt.h. The signal handler uses every field but `handled`. */
typedef struct watchdog {
  volatile unsigned ticks;
  volatile unsigned began; /* the tick at which the running task last got its turn */
  volatile sig_atomic_t ticking;
  volatile sig_atomic_t saved_mask; /* of a script's own hook, while ours stands in its place */
  lua_Hook saved_hook;
  int saved_count;
  const lua_State *saved_thread;
  uint64_t throttled_until_ns;
  unsigned handled; /* the last tick that the hook has dealt with */
  weir_ticker ticker;
} watchdog;

/* Calls to the floors above, which install them. */
typedef struct wait_hooks {
  /* Runs the full collection that the budget has asked for. Must not raise. */
  void (*collect_garbage)(lua_State *L);
  /* Says that the running task keeps others from their turn. Must not raise. */
  void (*warn_of_long_turn)(lua_State *L);
  /* Pushes the error for the running task's wait, which has ended as deadlocked. */
  void (*push_deadlock_error)(lua_State *L);
} wait_hooks;

typedef struct wait_floor {
  runtime below;
  watchdog watchdog;
  wait_hooks hooks;
} wait_floor;

/* This floor's part of the runtime. */
static inline wait_floor *wait_floor_of(const runtime *rt) { return (wait_floor *)rt; }

#endif
