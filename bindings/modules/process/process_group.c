#include "process_group.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "takeover.h"
#include "terminal.h"

/* No signal tells of a process that leaves its group, or of us becoming the foreground. */
enum { RECHECK_MS = 500 };

static void reap(process_group *self);

static void free_process_group(uv_handle_t *timer) { free(timer->data); }

static void on_recheck(uv_timer_t *timer) { reap(timer->data); }

static void recheck_later(process_group *self) {
  if (!uv_is_active((uv_handle_t *)&self->timer)) {
    uv_timer_start(&self->timer, on_recheck, RECHECK_MS, 0);
  }
}

static void offer_terminal(reaper *children) {
  for (process_group *each = children->first; each && !children->foreground; each = each->next) {
    if (!each->wants_terminal || !terminal_lend(each->id)) continue;
    each->wants_terminal = false;
    children->foreground = each;
  }
}

/* Ctrl-C and Ctrl-Z reach only the foreground group, and were meant for the whole run. */
static void leave_foreground(process_group *self, int signal_number) {
  if (self->reaper->foreground != self) return;
  self->reaper->foreground = NULL;
  terminal_reclaim();
  if (signal_number == SIGINT || signal_number == SIGTSTP) kill(0, signal_number);
  if (signal_number == SIGTSTP) kill(-self->id, SIGCONT);
  if (signal_number != SIGINT) offer_terminal(self->reaper);
}

static void note_status(process_group *self, pid_t pid, int status) {
  if (WIFSTOPPED(status)) {
    int cause = WSTOPSIG(status);
    if (cause == SIGTTIN || cause == SIGTTOU) self->wants_terminal = true;
    if (cause == SIGTSTP) leave_foreground(self, SIGTSTP);
    return;
  }
  for (int i = 0; i < self->started; i++) {
    if (self->stages[i].pid != pid) continue;
    self->stages[i] = (stage){.status = status};
    if (--self->alive == 0) leave_foreground(self, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  }
}

static void leave_reaper(process_group *self) {
  *(self->prev ? &self->prev->next : &self->reaper->first) = self->next;
  if (self->next) self->next->prev = self->prev;
  leave_foreground(self, 0);
  self->reaper = NULL;
  guardian_release(&self->entry);
  uv_timer_stop(&self->timer);
  if (!self->on_change) uv_close((uv_handle_t *)&self->timer, free_process_group);
}

static void reap(process_group *self) {
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-self->id, &status, WNOHANG | WUNTRACED)) > 0) {
    note_status(self, pid, status);
  }
  bool group_is_empty = pid < 0;
  for (int i = 0; i < self->started && self->alive > 0; i++) { /* a stage may have left the group */
    pid = self->stages[i].pid;
    if (pid && waitpid(pid, &status, WNOHANG | WUNTRACED) > 0) note_status(self, pid, status);
  }
  if (self->wants_terminal) offer_terminal(self->reaper);
  if (self->alive == 0 && group_is_empty) {
    leave_reaper(self);
  } else if (self->alive == 0 || self->wants_terminal) {
    recheck_later(self);
  }
  if (self->on_change) self->on_change(self->owner);
}

static process_group *find_process_group(const reaper *children, pid_t pid, pid_t group) {
  for (process_group *each = children->first; each; each = each->next) {
    if (each->id == group) return each;
    for (int i = 0; i < each->started; i++) {
      if (each->stages[i].pid == pid) return each;
    }
  }
  return NULL;
}

/* Looks at who has ended before reaping, since children of io.popen are not ours to reap. */
static void on_child_signal(uv_signal_t *handle, int number) {
  (void)number;
  reaper *children = handle->data;
  for (;;) {
    siginfo_t ended = {0};
    if (waitid(P_ALL, 0, &ended, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0) return;
    if (ended.si_pid == 0) return;
    pid_t group = getpgid(ended.si_pid);
    process_group *owner = find_process_group(children, ended.si_pid, group);
    if (owner) {
      reap(owner);
    } else if (getsid(ended.si_pid) != getsid(0)) {
      waitpid(ended.si_pid, NULL, WNOHANG | WUNTRACED); /* a daemon that we have adopted */
    } else {
      break;
    }
  }
  for (process_group *each = children->first, *next; each; each = next) {
    next = each->next;
    reap(each);
  }
}

reaper *reaper_open(uv_loop_t *loop) {
  reaper *self = calloc(1, sizeof *self);
  if (!self || uv_signal_init(loop, &self->child_signal) != 0) {
    free(self);
    return NULL;
  }
  self->child_signal.data = self;
  takeover_begin(&self->child_signal, on_child_signal);
  return self;
}

static void signal_all(const process_group *self, int number) {
  siginfo_t ignored;
  /* While it has a child of ours, the group's id cannot have gone to anyone else. */
  if (waitid(P_PGID, (id_t)self->id, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0) {
    kill(-self->id, number);
  }
  for (int i = 0; i < self->started; i++) {
    pid_t pid = self->stages[i].pid;
    if (pid && getpgid(pid) != self->id) kill(pid, number);
  }
}

static void free_reaper(uv_handle_t *handle) { free(handle->data); }

void reaper_close(reaper *self) {
  for (const process_group *each = self->first; each; each = each->next) signal_all(each, SIGKILL);
  while (self->first) {
    process_group *each = self->first;
    /* One that we may not signal, such as a child of sudo, is not waited for. */
    while (kill(-each->id, 0) == 0 && waitpid(-each->id, NULL, 0) > 0) continue;
    leave_reaper(each);
  }
  guardian_stop(&self->guardian);
  takeover_end(&self->child_signal);
  uv_close((uv_handle_t *)&self->child_signal, free_reaper);
}

process_group *process_group_new(uv_loop_t *loop, int stage_count, uint64_t kill_after_ms) {
  process_group *self = calloc(1, sizeof *self + (size_t)stage_count * sizeof(stage));
  if (!self) return NULL;
  self->kill_after_ms = kill_after_ms;
  uv_timer_init(loop, &self->timer);
  self->timer.data = self;
  return self;
}

static int start_leader(process_group *self, reaper *children, launch *first, pid_t *pid) {
  int error = guardian_reserve(&children->guardian, &self->entry);
  if (error) return error;
  first->announce = guardian_announce;
  first->data = &self->entry;
  *pid = launch_start(first);
  if (*pid < 0) {
    guardian_release(&self->entry);
    return first->error;
  }
  self->id = *pid;
  self->reaper = children;
  self->next = children->first;
  if (self->next) self->next->prev = self;
  children->first = self;
  return 0;
}

int process_group_start(process_group *self, reaper *children, launch *next) {
  pid_t pid = -1;
  next->group = self->id;
  if (self->started == 0) {
    int error = start_leader(self, children, next, &pid);
    if (error) return error;
  } else if ((pid = launch_start(next)) < 0) {
    return next->error;
  }
  self->stages[self->started++].pid = pid;
  self->alive++;
  return 0;
}

static void on_kill_due(uv_timer_t *timer) {
  signal_all(timer->data, SIGKILL);
  reap(timer->data);
}

void process_group_stop(process_group *self) {
  if (self->stopping || process_group_gone(self)) return;
  self->stopping = true;
  signal_all(self, SIGTERM);
  signal_all(self, SIGCONT);
  uv_update_time(self->timer.loop);
  uv_timer_start(&self->timer, on_kill_due, self->kill_after_ms, 0);
}

void process_group_release(process_group *self) {
  self->on_change = NULL;
  if (process_group_gone(self)) uv_close((uv_handle_t *)&self->timer, free_process_group);
}
