/* posix_spawn would be as fast, but cannot run `announce` before the program does. Without that,
 * a SIGKILL during a start, which is most of the time in a busy run, would leave the child alive.
 */
#include "launch.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LAST_CLASSIC_SIGNAL = 31, CANNOT_RUN = 127 };

static const char *search_path(const char *const *environment) {
  for (; *environment; environment++) {
    if (strncmp(*environment, "PATH=", strlen("PATH=")) == 0) return *environment + strlen("PATH=");
  }
  return "/usr/local/bin:/usr/bin:/bin";
}

static void try_program(const launch *self, const char *path) {
  execve(path, (char *const *)self->argv, (char *const *)self->environment);
}

/* Returns only on failure, with the error. */
static int execute(const launch *self) {
  const char *name = self->argv[0];
  size_t name_size = strlen(name) + 1;
  if (strchr(name, '/') || name_size == 1) {
    try_program(self, name);
    return errno;
  }
  int error = ENOENT;
  for (const char *entry = search_path(self->environment);; entry++) {
    char path[PATH_MAX];
    size_t length = strcspn(entry, ":");
    if (length + 1 + name_size <= sizeof path) {
      memcpy(path, entry, length);
      path[length] = '/';
      memcpy(path + length + (length > 0), name, name_size);
      try_program(self, path);
      if (errno != ENOENT && errno != ENOTDIR) error = errno;
      if (error != ENOENT && error != EACCES) return error;
    }
    entry += length;
    if (!*entry) return error;
  }
}

/* A handler of ours must never run in the child. What our parent had ignored stays ignored. */
static void reset_signals(void) {
  for (int number = 1; number <= LAST_CLASSIC_SIGNAL; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_DFL) continue;
    if (action.sa_handler != SIG_IGN || number == SIGPIPE) signal(number, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
}

static void limit_descriptors(rlim_t soft) {
  struct rlimit limit;
  if (soft == 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = soft;
  setrlimit(RLIMIT_NOFILE, &limit);
}

static int prepare_and_execute(launch *self) {
  if (setpgid(0, self->group) != 0) return errno;
  if (self->announce) self->announce(self->data, getpid());
  for (int target = 0; target < 3; target++) {
    if (self->stdio[target] != LAUNCH_INHERIT && dup2(self->stdio[target], target) < 0)
      return errno;
  }
  if (self->directory && chdir(self->directory) != 0) {
    self->bad_directory = true;
    return errno;
  }
  limit_descriptors(self->descriptors);
  reset_signals();
  return execute(self);
}

/* This function has a frame of its own, so that the child writes to none of the parent's variables.
 */
__attribute__((noinline, noreturn)) static void be_child(launch *self) {
  self->error = prepare_and_execute(self);
  _exit(CANNOT_RUN);
}

__attribute__((noinline)) static pid_t split(launch *self) {
  // NOLINTBEGIN(*vfork,*Vfork): the child makes only system calls, with every signal blocked
  pid_t pid = vfork();
  if (pid == 0) be_child(self);
  // NOLINTEND(*vfork,*Vfork)
  return pid;
}

pid_t launch_start(launch *self) {
  sigset_t all;
  sigset_t former;
  sigfillset(&all);
  self->error = 0;
  pthread_sigmask(SIG_SETMASK, &all, &former);
  pid_t pid = split(self);
  if (pid < 0) self->error = errno;
  if (pid > 0 && self->error) waitpid(pid, NULL, 0);
  pthread_sigmask(SIG_SETMASK, &former, NULL);
  return self->error ? -1 : pid;
}
