#include "takeover.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform.h"

static struct {
  pthread_mutex_t lock;
  int users;
  struct sigaction action; /* libuv would leave the default in its place */
  bool adopted_orphans;
} host = {.lock = PTHREAD_MUTEX_INITIALIZER};

void takeover_begin(uv_signal_t *handle, uv_signal_cb on_signal) {
  pthread_mutex_lock(&host.lock);
  if (host.users++ == 0) {
    sigaction(SIGCHLD, NULL, &host.action);
    host.adopted_orphans = platform_adopt_orphans(true);
  }
  uv_signal_start(handle, on_signal, SIGCHLD);
  pthread_mutex_unlock(&host.lock);
}

static bool has_ended_child(void) {
  siginfo_t ended = {0};
  return waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0;
}

void takeover_end(uv_signal_t *handle) {
  pthread_mutex_lock(&host.lock);
  uv_signal_stop(handle);
  bool is_last = --host.users == 0;
  if (is_last) {
    platform_adopt_orphans(host.adopted_orphans);
    sigaction(SIGCHLD, &host.action, NULL);
  }
  pthread_mutex_unlock(&host.lock);
  /* The host has missed the signal for any child of its own that ended meanwhile. */
  if (is_last && has_ended_child()) kill(getpid(), SIGCHLD);
}
