/* A runtime is one Lua state on one engine loop: the engine's host. */
#ifndef BINDINGS_RUNTIME_H
#define BINDINGS_RUNTIME_H

#include <lauxlib.h>

#include "anchors.h"
#include "bindings/observe/meter.h"
#include "bindings/output/standard.h"
#include "bindings/wait/inbox.h"
#include "engine/loop.h"
#include "engine/platform.h"
#include "weir.h"

typedef struct queue queue;
typedef struct record record;
typedef struct task task;
typedef struct worker worker;

/* Values that the runtime keeps. Each is at this index of the anchors' desk. */
typedef enum shared_value {
  TASK_METATABLE = 1,
  CHAIN_METATABLE,
  QUEUE_METATABLE,
  FINALIZED_QUEUE_METATABLE,
  ERROR_METATABLE,
  DRAIN_ERROR_METATABLE,
  MEMORY_FAILURE,
  DEFAULT_QUEUE,
  LAST_DURATION, /* the text of `last_duration` */
  LATEST_QUEUES, /* by meter, weakly */
  JOURNAL,       /* once weir.resume has opened one */
  CHUNKS,        /* a list of the script's files, as functions */
  LAST_LABEL,    /* with the next one, what the latest check of a job's code was about */
  LAST_BODY,
  ROWS_WRITTEN, /* see record.c */
  DRAFTS,       /* by their unique words */
  BUNDLED_MODULES,
  SHARED_VALUES = BUNDLED_MODULES
} shared_value;

enum { JOB_OPTION_COUNT = 13, NO_EXIT_STATUS = -1 };

typedef struct runtime_settings {
  size_t memory; /* or 0, for half of what the machine allows */
  int64_t default_limit;
  int64_t grace_ns;
  bool virtual_time, seeded;
  enum { SYNC_FILES, SYNC_NORMAL, SYNC_FULL } sync;
  bool summary;
  enum { PROGRESS_SOON, PROGRESS_AT_ONCE, PROGRESS_NEVER } progress;
  const char *resume, *log, *trace, *listen; /* or NULL */
  bool has_signals;                          /* the process's; only one runtime can */
  bool then_exit; /* the process, which saves freeing everything one by one */
  double virtual_epoch;
  int64_t seed;
} runtime_settings;

/* See interrupt.h. The signal handler shares all but the last two. */
typedef struct watchdog {
  volatile unsigned ticks;
  volatile unsigned began; /* the tick at which the running task last got its turn */
  volatile sig_atomic_t ticking;
  volatile sig_atomic_t saved_mask; /* of a script's own hook, while ours stands in its place */
  lua_Hook saved_hook;
  int saved_count;
  const lua_State *saved_thread;
  uint64_t rest_until_ns;
  unsigned answered; /* the last tick that the hook has dealt with */
  weir_ticker ticker;
} watchdog;

/* The latest failures that were printed with one traceback. See report.c. */
typedef struct repeats {
  uint64_t hash;
  int64_t count, until_ns;
} repeats;

/* See overdraft.h. All zero while memory is not overdrawn. */
typedef struct overdraft {
  size_t level;       /* in use when the overdraft began, or when a task was last blamed for it */
  size_t reviewed;    /* in use at the last review */
  int64_t refused_id; /* of a task that may not overdraw */
  bool refuses_main, refuses_all;
} overdraft;

/* See watch.h and hub.h. */
typedef struct watch {
  meters *meters; /* once the loop is watched */
  metering spawned;
  weir_list events;
  size_t event_count;
  unsigned wanted; /* a bit for each event_kind */
  int64_t dropped;
  bool calling; /* the hub is running */

  uint64_t due_ns; /* of the next tick on uv_hrtime, or 0 */
  int64_t lag_ns;
  histogram lag;
  uv_timer_t alarm;
  uv_poll_t poll;
  bool readable;
} watch;

/* See pace.h. The tasks that wait for the reader of one stream. */
typedef struct pace_line {
  weir_fiber *first; /* or NULL */
  uint64_t most;     /* the backlog at which it goes on */
  weir_list others;
} pace_line;

typedef struct pace {
  standard_user user;
  pace_line lines[2]; /* of stdout and stderr */
  bool has_failed;
} pace;

/* See record/hold.h. */
typedef struct records {
  size_t count; /* of those that are not settled */
  int64_t last_id;
  size_t writers;      /* of rows, that are open */
  weir_list printing;  /* they wait for the backlog of stdout, in its order */
  uint32_t *safe_rows; /* which the resume file is still to be told of */
  size_t safe_count, safe_capacity;
  unsigned said;          /* a bit for each kind of notice */
  lua_Integer last_since; /* see record/code.h */
  anchor claims;          /* see record.c */
  int64_t claim_count;
} records;

typedef struct runtime {
  weir_loop loop;
  lua_State *volatile running; /* the coroutine that is running a task's code, or NULL */
  worker *current;             /* whose task that is */
  lua_State *main;             /* runs no task; used for protected calls between them */
  anchors anchors;
  const void *shared_addresses[SHARED_VALUES + 1];
  double last_duration;
  const char *job_option_names[JOB_OPTION_COUNT]; /* interned, so that pointers compare */
  lua_CFunction catchers[2];                      /* pcall and xpcall */
  const void *commands[2];                        /* weir.run and weir.capture, once loaded */

  inbox inbox;
  weir_list idle_workers;
  size_t idle_count;
  watchdog watchdog;

  weir_list unprinted; /* unseen failures, oldest first */
  size_t unprinted_count;
  weir_timer print_timer;
  int64_t unseen;
  repeats repeats;

  size_t adopting_groups; /* that are open */
  records records;
  pace pace;
  weir_list written_files; /* see output/file.h */

  const weir_task *main_task; /* until it has finished */
  bool main_failed, lost_output;
  uint64_t give_up_ns; /* on uv_hrtime, once a signal has asked for the end; else 0 */
  int64_t exiting_id; /* of the task that has ended the run with os.exit, or 0 */
  int exit_status;     /* once os.exit or a signal has decided it */
  bool warnings_on, warning_open;
  uint64_t random_state;
  int64_t queue_count;
  runtime_settings settings;
  watch watch;

  overdraft overdraft;
  struct samples *samples; /* near the cap; see samples.h */
  size_t call_allowance;   /* bytes; see memory.c */
  bool weighing;           /* holdings.c is at work, and may overdraw */
} runtime;

/* Every coroutine's extra space points at its runtime, or one byte on while scripts must not
 * resume it. */
static inline char **runtime_mark(lua_State *L) { return lua_getextraspace(L); }

static inline bool coroutine_is_held(lua_State *L) { return (uintptr_t)*runtime_mark(L) & 1; }

static inline runtime *runtime_of(lua_State *L) {
  return (runtime *)((uintptr_t)*runtime_mark(L) & ~(uintptr_t)1); // NOLINT(*-int-to-ptr)
}

static inline void coroutine_set_held(lua_State *L, bool held) {
  *runtime_mark(L) = (char *)runtime_of(L) + held;
}

static inline runtime *runtime_of_loop(weir_loop *loop) { return weir_owner(loop, runtime, loop); }

static inline void shared_push(lua_State *L, shared_value which) {
  lua_State *desk = runtime_of(L)->anchors.desk;
  lua_pushvalue(desk, (int)which);
  lua_xmove(desk, L, 1);
}

/* Pops the value. */
static inline void shared_set(lua_State *L, shared_value which) {
  lua_State *desk = runtime_of(L)->anchors.desk;
  runtime_of(L)->shared_addresses[which] = lua_topointer(L, -1);
  lua_xmove(L, desk, 1);
  lua_replace(desk, (int)which);
}

/* As luaL_checkstack, which would call a lack of memory a stack overflow. */
void stack_reserve(lua_State *L, int count);

/* Whether the value at `index` has this metatable. */
bool shared_is_metatable_of(lua_State *L, shared_value which, int index);

/* As lua_pcall, with the budget's reserve open, for weir's own bookkeeping. The function is given
 * here, and only its arguments are on the stack. On an error it leaves no results at all. */
bool runtime_try(lua_State *L, lua_CFunction function, int arguments, int results);

/* Runs a whole program and returns its exit status. `load` is called with `data` as a light
 * userdata, and returns the main task's job and its arguments, or raises. */
int runtime_run(const runtime_settings *settings, lua_CFunction load, void *data);

#endif
