#include "stop.h"

#include <poll.h>
#include <unistd.h>

#include "control.h"
#include "engine/shutdown.h"
#include "engine/signals.h"

void stop_halt(runtime *rt, int status) {
  if (rt->exit_status == NO_EXIT_STATUS) rt->exit_status = status;
  weir_loop_halt(&rt->loop);
}

/* SIGPIPE also comes from children that stop reading, which is no reason to end. */
static bool stdout_is_gone(void) {
  struct pollfd out = {.fd = STDOUT_FILENO};
  return poll(&out, 1, 0) > 0 && (out.revents & (POLLERR | POLLHUP));
}

static void give_up_after(runtime *rt, int64_t delay_ns) {
  uint64_t due_ns = uv_hrtime() + (uint64_t)delay_ns;
  if (!rt->give_up_ns || due_ns < rt->give_up_ns) rt->give_up_ns = due_ns;
}

static void drain(runtime *rt) {
  weir_loop_drain(&rt->loop, rt->settings.grace_ns);
  give_up_after(rt, rt->settings.grace_ns);
}

static void handle_signal(runtime *rt, int number) {
  if (number == SIGINT || number == SIGHUP || (number == SIGPIPE && stdout_is_gone())) {
    stop_halt(rt, 128 + number);
    give_up_after(rt, 0);
  } else if (number == SIGTERM) {
    drain(rt);
  } else if (number == SIGUSR1 && rt->main) {
    rt->hooks.print_dump(rt);
  }
}

void stop_handle_requests(runtime *rt) {
  if (rt->settings.control && rt->settings.control->wants_drain && !rt->give_up_ns) drain(rt);
  for (int number; rt->settings.has_signals && (number = weir_signals_take());)
    handle_signal(rt, number);
}

bool stop_is_overdue(runtime *rt) {
  stop_handle_requests(rt);
  return rt->give_up_ns && uv_hrtime() >= rt->give_up_ns;
}
