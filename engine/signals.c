#include "signals.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

enum { SIGNAL_COUNT = 32 };

/* SIGPIPE and SIGXFSZ are caught only so that the write fails, and not the process. */
static const int ALWAYS_CAUGHT[] = {SIGINT, SIGTERM, SIGUSR1, SIGPIPE, SIGXFSZ};

static struct {
  weir_loop *loop;
  weir_list listeners;
  atomic_bool any_arrived;
  atomic_uint arrived[SIGNAL_COUNT];
  atomic_uint listening[SIGNAL_COUNT];
  atomic_uint stop_requests;
  bool catches_hangup;
  unsigned catchers[SIGNAL_COUNT];
  struct sigaction former[SIGNAL_COUNT];
} signals;

static void on_signal(int number) {
  int saved_errno = errno;
  bool asks_to_stop = (number == SIGINT || number == SIGTERM) && !signals.listening[number];
  if (asks_to_stop && signals.stop_requests++ > 0) _exit(128 + number);
  signals.arrived[number]++;
  signals.any_arrived = true;
  weir_loop_wake(signals.loop);
  errno = saved_errno;
}

static void catch_signal(int number) {
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
  if (signals.catchers[number]++ == 0) sigaction(number, &action, &signals.former[number]);
}

static void release_signal(int number) {
  if (--signals.catchers[number] == 0) sigaction(number, &signals.former[number], NULL);
}

void weir_signals_open(weir_loop *loop) {
  signals.loop = loop;
  signals.stop_requests = 0;
  weir_list_init(&signals.listeners);
  for (size_t i = 0; i < sizeof ALWAYS_CAUGHT / sizeof(int); i++) catch_signal(ALWAYS_CAUGHT[i]);
  struct sigaction inherited;
  sigaction(SIGHUP, NULL, &inherited);
  signals.catches_hangup = inherited.sa_handler != SIG_IGN;
  if (signals.catches_hangup) catch_signal(SIGHUP);
}

void weir_signals_close(void) {
  for (size_t i = 0; i < sizeof ALWAYS_CAUGHT / sizeof(int); i++) release_signal(ALWAYS_CAUGHT[i]);
  if (signals.catches_hangup) release_signal(SIGHUP);
}

static void notify_listeners(int number, unsigned count) {
  weir_list_each (link, &signals.listeners) {
    weir_listener *listener = weir_container_of(link, weir_listener, link);
    if (listener->number != number) continue;
    listener->arrived += count;
    weir_fiber_wake_all(&listener->waiters);
  }
}

int weir_signals_take(void) {
  if (!signals.any_arrived) return 0;
  signals.any_arrived = false;
  for (int number = 1; number < SIGNAL_COUNT; number++) {
    unsigned count = atomic_exchange(&signals.arrived[number], 0);
    if (count == 0) continue;
    if (signals.listening[number]) {
      notify_listeners(number, count);
    } else {
      signals.any_arrived = true; /* there may be more */
      return number;
    }
  }
  return 0;
}

void weir_listener_open(weir_listener *listener, int number, weir_task *owner) {
  *listener = (weir_listener){.number = number};
  owner->options->listener = listener;
  catch_signal(number);
  signals.listening[number]++;
  weir_list_init(&listener->waiters);
  weir_list_append(&signals.listeners, &listener->link);
}

void weir_listener_close(weir_listener *listener) {
  weir_list_remove(&listener->link);
  signals.listening[listener->number]--;
  release_signal(listener->number);
}
