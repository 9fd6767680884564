/* A runtime is one Lua state on one engine loop.
 *
 * This struct has only the state of base/. Each floor above declares its own in its floor.h, in
 * a struct that begins with that of the floor below. So one pointer leads to the state of any
 * floor, and a floor cannot see the state of those above it. */
#ifndef BINDINGS_BASE_RUNTIME_H
#define BINDINGS_BASE_RUNTIME_H

#include <lauxlib.h>

#include "anchors.h"
#include "inbox.h"
#include "settings.h"
#include "weir.h"

typedef struct runner runner;
typedef struct runtime runtime;

/* The index in the reference table of a Lua value that lasts as long as the runtime. Each floor
 * numbers its own, from where the floor below has stopped. */
typedef int shared_value;

enum {
  ERROR_METATABLE = 1,
  DRAIN_ERROR_METATABLE,
  LAST_DURATION, /* the text that `last_duration` was parsed from */
  BUNDLED_MODULES,
  BASE_VALUES_END
};

enum { MAX_SHARED_VALUES = 20, NO_EXIT_STATUS = -1 };

/* Calls to the floors above, which install them. */
typedef struct base_hooks {
  /* Lists the tasks on stderr, for SIGUSR1. Must not raise. */
  void (*print_dump)(runtime *rt);
  /* A bundled module has been loaded, and is on top of the stack. */
  void (*module_loaded)(lua_State *L, const char *name);
} base_hooks;

struct runtime {
  weir_loop loop;
  lua_State *volatile running; /* the coroutine that is running a task's code, or NULL */
  runner *current;             /* the runner of that task, or NULL */
  lua_State *main;             /* runs no task; used for protected calls between tasks */
  const weir_task *main_task;  /* NULL once it has finished */
  anchors anchors;
  const void *shared_addresses[MAX_SHARED_VALUES + 1]; /* lua_topointer of each shared value */
  double last_duration;
  inbox inbox;
  weir_list idle_runners;
  size_t idle_count;
  const luaL_Reg *built_in_modules; /* see bundled.h */

  /* See stop.h. */
  int exit_status;     /* NO_EXIT_STATUS until os.exit or a signal decides it */
  bool lost_output;    /* turns a status of 0 into 1 */
  uint64_t give_up_ns; /* on uv_hrtime, once a signal has asked for the end; else 0 */

  runtime_settings settings;
  base_hooks hooks;
};

/* A coroutine's extra space. It points at the runtime, or one byte past that while the coroutine
 * is held. */
static inline char **runtime_mark(lua_State *L) { return lua_getextraspace(L); }

/* Whether scripts must not resume the coroutine, because it is a runner's or is inside a wait. */
static inline bool coroutine_is_held(lua_State *L) { return (uintptr_t)*runtime_mark(L) & 1; }

/* The runtime that a coroutine belongs to. */
static inline runtime *runtime_of(lua_State *L) {
  return (runtime *)((uintptr_t)*runtime_mark(L) & ~(uintptr_t)1); // NOLINT(*-int-to-ptr)
}

/* Sets what coroutine_is_held answers. */
static inline void coroutine_set_held(lua_State *L, bool held) {
  *runtime_mark(L) = (char *)runtime_of(L) + held;
}

/* The runtime whose loop this is. */
static inline runtime *runtime_of_loop(weir_loop *loop) {
  return weir_container_of(loop, runtime, loop);
}

/* Pushes a shared value, or nil if it has not been set. Never raises. */
static inline void shared_push(lua_State *L, shared_value which) {
  lua_State *ref_table = runtime_of(L)->anchors.ref_table;
  lua_pushvalue(ref_table, (int)which);
  lua_xmove(ref_table, L, 1);
}

/* Pops a value, and keeps it as a shared value. Never raises. */
static inline void shared_set(lua_State *L, shared_value which) {
  lua_State *ref_table = runtime_of(L)->anchors.ref_table;
  runtime_of(L)->shared_addresses[which] = lua_topointer(L, -1);
  lua_xmove(L, ref_table, 1);
  lua_replace(ref_table, (int)which);
}

/* Makes room for `count` more values, or raises. Unlike luaL_checkstack, it reports a lack of
 * memory as that. */
void stack_reserve(lua_State *L, int count);

/* Whether the value at `index` has this metatable. */
bool shared_is_metatable_of(lua_State *L, shared_value which, int index);

/* As lua_pcall, with the budget's reserve open, for weir's own bookkeeping. The function is given
 * here, and only its arguments are on the stack. On an error it leaves no results at all. */
bool runtime_try(lua_State *L, lua_CFunction function, int arguments, int results);

/* A continuation that returns the whole stack. */
int return_all(lua_State *L, int status, lua_KContext unused);

#endif
