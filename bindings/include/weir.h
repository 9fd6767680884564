/* weir.h: what a Lua C module needs in order to wait like weir's own functions, and what a program
 * needs in order to embed weir.
 *
 * Unless a function says otherwise, call it on the thread that runs the Lua state, from a
 * lua_CFunction or its continuation. Later versions only add to this file. */
#ifndef WEIR_H
#define WEIR_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <lua.h>

#define WEIR_API __attribute__((visibility("default")))

/* Grows with each release that adds to this file. */
#define WEIR_API_VERSION 2

/* Whatever includes this file refers to its version's symbol, so an older weir refuses to load it.
 */
WEIR_API extern const char weir_api_version_1;
WEIR_API extern const char weir_api_version_2;
__attribute__((used)) static const char *const weir_api_version_needed = &weir_api_version_2;

/* Waiting
 *
 *   weir_op *op = weir_op_prepare(L);
 *   ... start something whose callback calls weir_op_finish(op) ...
 *   return weir_op_wait(L, op, "a reply", cancel, data, continuation);
 *
 * The function's stack is kept while it waits, so a userdata on it can own `data`. */

/* One wait of one task. Valid from its preparation until it is finished. */
typedef struct weir_op weir_op;

/* Asks an operation to stop. It must lead to weir_op_finish, now or later, and must not use Lua. */
typedef void weir_cancel_fn(void *data);

/* The libuv loop that the state's tasks run on. Its callbacks must not use Lua. */
WEIR_API struct uv_loop_s *weir_uv_loop(lua_State *L);

/* Raises if the task is cancelled or cannot wait here. Call it before starting anything. It
 * acquires nothing, so the function may still return or raise instead of waiting. */
WEIR_API weir_op *weir_op_prepare(lua_State *L);

/* For a wait that releases something: cancellation neither prevents nor interrupts it.
 * Never raises. NULL if the task cannot wait here. */
WEIR_API weir_op *weir_op_prepare_cleanup(lua_State *L);

/* Suspends the task until the operation is finished; use it as `return weir_op_wait(...)`. Then
 * `continuation` runs on the same stack, and its results are the function's. If the task was
 * cancelled meanwhile, that error is raised instead.
 *
 * `cancel`, if not NULL, is called at most once. Dumps show the task as waiting for `label`, which
 * must last as long as the wait. */
WEIR_API int weir_op_wait(lua_State *L, weir_op *op, const char *label, weir_cancel_fn *cancel,
                          void *data, lua_CFunction continuation);

/* Ends the operation; call it exactly once, from any thread, even before weir_op_wait. It only
 * queues the task, which keeps its slot and its stack until then. */
WEIR_API void weir_op_finish(weir_op *op);

/* What weir_wait_fd can wait for. Combine them with `|` to wait for either. */
enum { WEIR_READABLE = 1, WEIR_WRITABLE = 2 };

/* Suspends the task until `fd` is ready for one of `events`, has an error or has been hung up; use
 * it as `return weir_wait_fd(...)`. It needs no weir_op_prepare. Then `continuation` runs on the
 * unchanged stack. It should try its I/O without blocking and wait again if that would block, so it
 * may be the calling function itself. A regular file is always ready.
 *
 * Cancellation ends the wait at once, and raises. Any number of tasks may wait for one descriptor,
 * and all are woken. The wait uses a duplicate, so `fd` keeps its flags and may be closed at any
 * time. Closing it does not end a wait that has begun; shutdown(2) of a socket does.
 *
 * Raises kind `io`, with a `code` such as "EBADF" or "EMFILE", if `fd` cannot be watched. */
WEIR_API int weir_wait_fd(lua_State *L, const char *label, int fd, int events,
                          lua_CFunction continuation);

/* Prepares, runs `work(data)` on libuv's thread pool, and waits as weir_op_wait does.
 * Cancellation skips work that has not begun, and waits for work that has. */
WEIR_API int weir_work(lua_State *L, const char *label, void (*work)(void *data), void *data,
                       lua_CFunction continuation);

/* For `work` to ask, on its own thread, whether its task has been cancelled and it should return.
 */
WEIR_API bool weir_work_cancelled(void);

/* Lets another thread cancel the running task, even while that computes. Any thread may cancel
 * until the handle is closed; the caller keeps the two apart. Only opening may raise. A finalizer
 * may close it too. */
typedef struct weir_remote weir_remote;
WEIR_API weir_remote *weir_remote_open(lua_State *L);
WEIR_API void weir_remote_cancel(weir_remote *remote);
WEIR_API void weir_remote_close(weir_remote *remote);

/* Quotas. A server counts a request when it arrives, which may be well after its task has started.
 * A client that reports how far each request has got has the task's cost counted from then. */

typedef enum weir_stage {
  WEIR_STAGE_BEGUN,      /* before any look-up or connecting */
  WEIR_STAGE_SENT,       /* on a connection that was open already */
  WEIR_STAGE_SENT_FIRST, /* on a new connection, which the server may be slow to take up */
  WEIR_STAGE_ARRIVED,    /* an answer has begun, or none will come */
} weir_stage;

/* `op` names the task that makes the request. It may have been finished, as long as the attempt
 * that prepared it has not ended. Never raises, and libuv callbacks may call it too. */
WEIR_API void weir_note_request(weir_op *op, weir_stage stage);

/* Memory. Userdata counts against `--memory` by itself; these are for what a module gets elsewhere.
 * They never raise, and libuv callbacks and finalizers may call them too. */

/* False, with nothing counted, if that would pass the cap. */
WEIR_API bool weir_charge(lua_State *L, size_t size);

/* Takes back all or part of what was charged. */
WEIR_API void weir_refund(lua_State *L, size_t size);

/* Cleanups */

/* Has the value at `index` called, or its `__close` if it has one, when the attempt ends, as
 * weir.defer does. Pushes a handle. */
WEIR_API void weir_defer(lua_State *L, int index);

/* Drops the cleanup whose handle is at `index`. Does nothing for nil, or if it has run. */
WEIR_API void weir_undefer(lua_State *L, int index);

/* Errors. Formats are those of lua_pushfstring. */

/* Pushes an error table with this `kind` and message. Add fields to it, then call lua_error. */
WEIR_API void weir_push_error(lua_State *L, const char *kind, const char *format, ...);

/* Raises a string that begins with the file and line of the script's call. */
WEIR_API int weir_misuse(lua_State *L, const char *format, ...);

/* Arguments. These raise as weir_misuse does, and call the value `name`. */

/* Raises "bad NAME: expected EXPECTED, got VALUE". */
WEIR_API int weir_bad_value(lua_State *L, int index, const char *name, const char *expected);

/* Seconds, or bytes; not negative, and infinite for `math.huge`. */
WEIR_API double weir_check_duration(lua_State *L, int index, const char *name);
WEIR_API double weir_check_size(lua_State *L, int index, const char *name);

/* The value is absent, nil, or a table with no keys but `names`, a list that ends with NULL. */
WEIR_API void weir_check_options(lua_State *L, int index, const char *const names[]);

/* Embedding */

/* Makes a Lua state and a loop, runs a main task on the calling thread until every task has ended,
 * frees all of it, and returns the exit status. Errors are printed on stderr. Several threads may
 * each be in a call of their own.
 *
 * `options` is NULL, or a list of the `weir` command's options that ends with NULL. `load` gets
 * `data` as a light userdata, and returns the main task's function and its arguments, or raises; it
 * cannot wait. `os.exit` ends only this call.
 *
 * The program keeps its signals, but for SIGURG and, once a command has been run, SIGCHLD. It
 * should ignore SIGPIPE. When the last call returns, the program's handler of SIGCHLD is back, and
 * so is its soft limit on descriptors, which weir raises. */
WEIR_API int weir_run(const char *const options[], lua_CFunction load, void *data);

/* The program's hold on a run: a way to drain it, and to get its failures. It serves one run at a
 * time. */
typedef struct weir_control weir_control;

/* NULL if there is no memory. */
WEIR_API weir_control *weir_control_new(void);

/* No run, other thread or signal handler may be using it, or use it later. NULL is allowed. */
WEIR_API void weir_control_free(weir_control *control);

/* As weir_run, under `control` unless that is NULL. Returns 2 if another run is using it. */
WEIR_API int weir_run_with(weir_control *control, const char *const options[], lua_CFunction load,
                           void *data);

/* Drains the run, as SIGTERM drains the `weir` command: what main has pushed and not begun is
 * cancelled, begun tasks get `--grace` to end, and the status is 143 if work was left undone.
 *
 * It returns at once, and is safe on any thread and in a signal handler, before, during or after a
 * run. The request stays, so a run that begins later under this control drains from its start. */
WEIR_API void weir_control_drain(weir_control *control);

/* Secrets in its texts are masked. Later versions may add fields at the end. */
typedef struct weir_failure {
  const char *task;      /* its name and first argument; NULL if no task has failed */
  const char *kind;      /* of the error, such as "timeout"; or NULL */
  const char *message;   /* never NULL */
  const char *traceback; /* or NULL */
  unsigned attempts;     /* 0 if no task has started */
} weir_failure;

/* Runs on the run's thread, and must not use its Lua state. `failure` and its texts last only for
 * the call. It may call weir_control_drain. */
typedef void weir_failure_fn(const weir_failure *failure, void *data);

/* Has `handler` get the failures that weir would print on stderr: a script that does not load, the
 * main task's error, each failure that the script has not seen within a second, and lost output.
 * The exit status stays the same. NULL goes back to stderr. Do not call it during a run. */
WEIR_API void weir_control_on_failure(weir_control *control, weir_failure_fn *handler, void *data);

#ifdef __cplusplus
}
#endif

#endif
