#include "backpressure.h"

#include <errno.h>
#include <string.h>

#include "bindings/base/stop.h"
#include "bindings/console/failure_handler.h"
#include "bindings/text/label.h"
#include "bindings/wait/wait.h"
#include "engine/shutdown.h"
#include "floor.h"

/* Once a run has been told to end, a reader that takes nothing for this long is given up. */
enum { STALL_TIMEOUT_MS = 250 };

void backpressure_open(runtime *rt) {
  standard_join(&output_floor_of(rt)->backpressure.user, &rt->loop);
  standard_messages();
  for (int i = 0; i < 2; i++) weir_list_init(&output_floor_of(rt)->backpressure.streams[i].others);
}

static stream_waiters *waiters_of(runtime *rt, const standard_stream *stream) {
  return &output_floor_of(rt)->backpressure.streams[stream == standard_of(stderr)];
}

static bool is_being_stopped(const weir_fiber *fiber) {
  for (const weir_scope *scope = fiber->scope; scope; scope = scope->outer) {
    if (scope->cancelled) return true;
  }
  return weir_loop_halted(fiber->loop);
}

/* The first task to wait may be halfway through a line or a record, so it goes on first. That
 * keeps together what a task writes between two waits of its own. */
bool backpressure_must_wait(lua_State *L, standard_stream *stream, uint64_t max) {
  runtime *rt = runtime_of(L);
  stream_waiters *waiters = waiters_of(rt, stream);
  if (!waiters->first && standard_measure(stream).left <= max) return false;
  if (!wait_is_possible(L) || is_being_stopped(&rt->current->fiber)) return false;
  weir_fiber *fiber = &rt->current->fiber;
  const char *reader = waiters == output_floor_of(rt)->backpressure.streams
                           ? "the reader of stdout"
                           : "the reader of stderr";
  weir_fiber_park(fiber, WEIR_WAIT_OPERATION, reader, waiters->first ? &waiters->others : NULL);
  if (!waiters->first) {
    waiters->first = fiber;
    waiters->max = max / 2;
  }
  return true;
}

void backpressure_resumed(lua_State *L) {
  runtime *rt = runtime_of(L);
  for (stream_waiters *waiters = output_floor_of(rt)->backpressure.streams;
       waiters < output_floor_of(rt)->backpressure.streams + 2; waiters++) {
    if (waiters->first != &rt->current->fiber) continue;
    waiters->first = NULL;
    weir_fiber_wake_all(&waiters->others);
  }
  wait_end(L);
}

/* A reader that has gone is no failure: that ends the run quietly, as it ends other programs. */
static void report_stdout_failure(runtime *rt) {
  standard_state state = standard_measure(standard_of(stdout));
  if (state.failures == 0 || output_floor_of(rt)->backpressure.has_failed ||
      !standard_is_first(&output_floor_of(rt)->backpressure.user))
    return;
  output_floor_of(rt)->backpressure.has_failed = true;
  if (state.error == EPIPE && rt->settings.has_signals) {
    stop_halt(rt, 128 + SIGPIPE);
    return;
  }
  label message = {0};
  label_add(&message, "cannot write to stdout: %s", strerror(state.error));
  failure_of_run(rt, "io", message.text);
  rt->lost_output = true;
}

void backpressure_housekeeping(runtime *rt) {
  for (int i = 0; i < 2; i++) {
    const stream_waiters *waiters = &output_floor_of(rt)->backpressure.streams[i];
    if (!waiters->first || !weir_fiber_parked(waiters->first)) continue;
    uint64_t left = standard_measure(standard_of(i ? stderr : stdout)).left;
    if (left <= waiters->max || weir_loop_halted(&rt->loop)) weir_fiber_wake(waiters->first);
  }
  report_stdout_failure(rt);
}

/* Returns how many bytes were given up. */
static uint64_t finish_stream(runtime *rt, standard_stream *stream) {
  standard_flush(stream);
  for (uint64_t left = standard_measure(stream).left, before; (before = left) > 0;) {
    standard_await_empty(stream, STALL_TIMEOUT_MS);
    left = standard_measure(stream).left;
    if (!stop_is_overdue(rt) || left < before) continue;
    standard_abandon(stream);
    return left;
  }
  return 0;
}

void backpressure_finish(runtime *rt) {
  output_floor *state = output_floor_of(rt);
  if (!standard_is_first(&state->backpressure.user)) {
    standard_flush(standard_of(stdout));
    return;
  }
  if (finish_stream(rt, standard_of(stdout)) > 0 && !state->backpressure.has_failed) {
    state->backpressure.has_failed = true;
    failure_of_run(rt, "io", "cannot write all of stdout: its reader has stalled");
    rt->lost_output = true;
  }
  report_stdout_failure(rt);
  finish_stream(rt, standard_of(stderr));
}
