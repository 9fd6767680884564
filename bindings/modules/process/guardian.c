#include "guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"
#include "platform.h"

enum { LINE_LENGTH = 12, FIRST_LINES = 64 };

/* The file of groups is its descriptor 1, so that it holds none of our outputs open. */
static const char SCRIPT[] =
    "trap '' HUP INT TERM; read -r _; exec <&1 >/dev/null 2>&1; "
    "while read -r group; do kill -s KILL -- \"-${group:-none}\"; done";

static int start(guardian *self) {
  static const char *const argv[] = {"/bin/sh", "-c", SCRIPT, NULL};
  static const char *const no_variables[] = {NULL};
  int lifeline[2];
  if (pipe2(lifeline, O_CLOEXEC) != 0) return errno;
  int group_file = platform_anonymous_file();
  launch shell = {argv, no_variables, "/", .stdio = {lifeline[0], group_file, group_file},
                  .error = errno};
  pid_t pid = group_file < 0 ? -1 : launch_start(&shell);
  close(lifeline[0]);
  if (pid < 0) {
    close(lifeline[1]);
    if (group_file >= 0) close(group_file);
    return shell.error;
  }
  *self = (guardian){.pid = pid, .lifeline = lifeline[1], .group_file = group_file};
  return 0;
}

/* A group of 0 leaves the line blank. No printf: this also runs between vfork and exec. */
static void write_line(const guardian_entry *entry, pid_t group) {
  char line[LINE_LENGTH];
  memset(line, ' ', sizeof line);
  line[LINE_LENGTH - 1] = '\n';
  for (int i = LINE_LENGTH - 2; group > 0; group /= 10) line[i--] = (char)('0' + group % 10);
  off_t offset = (off_t)(entry->line * LINE_LENGTH);
  if (pwrite(entry->guardian->group_file, line, sizeof line, offset) < 0)
    return; /* nothing to do */
}

int guardian_reserve(guardian *self, guardian_entry *entry) {
  int error = self->pid ? 0 : start(self);
  if (error) return error;
  const bool *vacant = self->lines ? memchr(self->taken, false, self->lines) : NULL;
  size_t line = vacant ? (size_t)(vacant - self->taken) : self->lines;
  if (!vacant) {
    size_t lines = self->lines ? 2 * self->lines : FIRST_LINES;
    bool *taken = realloc(self->taken, lines);
    if (!taken) return ENOMEM;
    memset(taken + self->lines, false, lines - self->lines);
    self->taken = taken;
    self->lines = lines;
  }
  self->taken[line] = true;
  *entry = (guardian_entry){self, line};
  return 0;
}

void guardian_announce(void *entry, pid_t group) { write_line(entry, group); }

void guardian_release(guardian_entry *entry) {
  if (!entry->guardian) return;
  write_line(entry, 0);
  entry->guardian->taken[entry->line] = false;
  entry->guardian = NULL;
}

void guardian_stop(guardian *self) {
  if (!self->pid) return;
  if (waitpid(self->pid, NULL, WNOHANG) == 0) { /* so the id is still its own */
    kill(self->pid, SIGKILL);
    waitpid(self->pid, NULL, 0);
  }
  close(self->lifeline);
  close(self->group_file);
  free(self->taken);
  *self = (guardian){0};
}
