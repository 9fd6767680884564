#include "backpressure.h"

#include <errno.h>
#include <string.h>

#include "bindings/base/stop.h"
#include "bindings/wait/wait.h"
#include "engine/shutdown.h"
#include "floor.h"

/* Once a run has been told to end, a reader that takes nothing for this long is given up. */
enum { PATIENCE_MS = 250 };

void pace_open(runtime *rt) {
  standard_join(&output_floor_of(rt)->pace.user, &rt->loop);
  standard_messages();
  for (int i = 0; i < 2; i++) weir_list_init(&output_floor_of(rt)->pace.lines[i].others);
}

static pace_line *line_of(runtime *rt, const standard_stream *stream) {
  return &output_floor_of(rt)->pace.lines[stream == standard_of(stderr)];
}

static bool is_being_stopped(const weir_fiber *fiber) {
  for (const weir_scope *scope = fiber->scope; scope; scope = scope->outer) {
    if (scope->cancelled) return true;
  }
  return weir_loop_halted(fiber->loop);
}

/* The first task to wait may be halfway through a line or a record, so it goes on first. That
 * keeps together what a task writes between two waits of its own. */
bool pace_must_wait(lua_State *L, standard_stream *stream, uint64_t most) {
  runtime *rt = runtime_of(L);
  pace_line *line = line_of(rt, stream);
  if (!line->first && standard_measure(stream).left <= most) return false;
  if (!wait_is_possible(L) || is_being_stopped(&rt->current->fiber)) return false;
  weir_fiber *fiber = &rt->current->fiber;
  const char *label =
      line == output_floor_of(rt)->pace.lines ? "the reader of stdout" : "the reader of stderr";
  weir_fiber_park(fiber, WEIR_WAIT_OPERATION, label, line->first ? &line->others : NULL);
  if (!line->first) {
    line->first = fiber;
    line->most = most / 2;
  }
  return true;
}

void pace_resumed(lua_State *L) {
  runtime *rt = runtime_of(L);
  for (pace_line *line = output_floor_of(rt)->pace.lines;
       line < output_floor_of(rt)->pace.lines + 2; line++) {
    if (line->first != &rt->current->fiber) continue;
    line->first = NULL;
    weir_fiber_wake_all(&line->others);
  }
  wait_end(L);
}

/* A reader that has gone is no failure: that ends the run quietly, as it ends other programs. */
static void report_stdout_failure(runtime *rt) {
  standard_state state = standard_measure(standard_of(stdout));
  if (state.failures == 0 || output_floor_of(rt)->pace.has_failed ||
      !standard_is_first(&output_floor_of(rt)->pace.user))
    return;
  output_floor_of(rt)->pace.has_failed = true;
  if (state.error == EPIPE && rt->settings.has_signals) {
    stop_halt(rt, 128 + SIGPIPE);
    return;
  }
  fprintf(standard_messages(), "weir: cannot write to stdout: %s\n", strerror(state.error));
  rt->lost_output = true;
}

void pace_tend(runtime *rt) {
  for (int i = 0; i < 2; i++) {
    const pace_line *line = &output_floor_of(rt)->pace.lines[i];
    if (!line->first || !weir_fiber_parked(line->first)) continue;
    uint64_t left = standard_measure(standard_of(i ? stderr : stdout)).left;
    if (left <= line->most || weir_loop_halted(&rt->loop)) weir_fiber_wake(line->first);
  }
  report_stdout_failure(rt);
}

/* Returns how many bytes were given up. */
static uint64_t finish_stream(runtime *rt, standard_stream *stream) {
  standard_flush(stream);
  for (uint64_t left = standard_measure(stream).left, before; (before = left) > 0;) {
    standard_await_empty(stream, PATIENCE_MS);
    left = standard_measure(stream).left;
    if (!stop_is_overdue(rt) || left < before) continue;
    standard_abandon(stream);
    return left;
  }
  return 0;
}

void pace_finish(runtime *rt) {
  if (!standard_is_first(&output_floor_of(rt)->pace.user)) {
    standard_flush(standard_of(stdout));
    return;
  }
  if (finish_stream(rt, standard_of(stdout)) > 0 && !output_floor_of(rt)->pace.has_failed) {
    output_floor_of(rt)->pace.has_failed = true;
    fputs("weir: cannot write all of stdout: its reader has stalled\n", standard_messages());
    rt->lost_output = true;
  }
  report_stdout_failure(rt);
  finish_stream(rt, standard_of(stderr));
}
