#include "family.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "takeover.h"
#include "terminal.h"

/* No signal tells of a process that leaves its group, or of us becoming the foreground. */
enum { RECHECK_MS = 500 };

static void reap(family *self);

static void free_family(uv_handle_t *timer) { free(timer->data); }

static void on_recheck(uv_timer_t *timer) { reap(timer->data); }

static void recheck_later(family *self) {
  if (!uv_is_active((uv_handle_t *)&self->timer)) {
    uv_timer_start(&self->timer, on_recheck, RECHECK_MS, 0);
  }
}

static void offer_terminal(nursery *home) {
  for (family *each = home->first; each && !home->tenant; each = each->next) {
    if (!each->wants_terminal || !terminal_lend(each->group)) continue;
    each->wants_terminal = false;
    home->tenant = each;
  }
}

/* Ctrl-C and Ctrl-Z reach only the tenant, and were meant for the whole run. */
static void evict(family *self, int signal_number) {
  if (self->nursery->tenant != self) return;
  self->nursery->tenant = NULL;
  terminal_reclaim();
  if (signal_number == SIGINT || signal_number == SIGTSTP) kill(0, signal_number);
  if (signal_number == SIGTSTP) kill(-self->group, SIGCONT);
  if (signal_number != SIGINT) offer_terminal(self->nursery);
}

static void note_status(family *self, pid_t pid, int status) {
  if (WIFSTOPPED(status)) {
    int cause = WSTOPSIG(status);
    if (cause == SIGTTIN || cause == SIGTTOU) self->wants_terminal = true;
    if (cause == SIGTSTP) evict(self, SIGTSTP);
    return;
  }
  for (int i = 0; i < self->started; i++) {
    if (self->stages[i].pid != pid) continue;
    self->stages[i] = (stage){.status = status};
    if (--self->alive == 0) evict(self, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  }
}

static void leave_nursery(family *self) {
  *(self->prev ? &self->prev->next : &self->nursery->first) = self->next;
  if (self->next) self->next->prev = self->prev;
  evict(self, 0);
  self->nursery = NULL;
  guardian_discharge(&self->ward);
  uv_timer_stop(&self->timer);
  if (!self->on_change) uv_close((uv_handle_t *)&self->timer, free_family);
}

static void reap(family *self) {
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-self->group, &status, WNOHANG | WUNTRACED)) > 0) {
    note_status(self, pid, status);
  }
  bool group_is_empty = pid < 0;
  for (int i = 0; i < self->started && self->alive > 0; i++) { /* a stage may have left the group */
    pid = self->stages[i].pid;
    if (pid && waitpid(pid, &status, WNOHANG | WUNTRACED) > 0) note_status(self, pid, status);
  }
  if (self->wants_terminal) offer_terminal(self->nursery);
  if (self->alive == 0 && group_is_empty) {
    leave_nursery(self);
  } else if (self->alive == 0 || self->wants_terminal) {
    recheck_later(self);
  }
  if (self->on_change) self->on_change(self->owner);
}

static family *find_family(const nursery *home, pid_t pid, pid_t group) {
  for (family *each = home->first; each; each = each->next) {
    if (each->group == group) return each;
    for (int i = 0; i < each->started; i++) {
      if (each->stages[i].pid == pid) return each;
    }
  }
  return NULL;
}

/* Looks at who has ended before reaping, since children of io.popen are not ours to reap. */
static void on_child_signal(uv_signal_t *handle, int number) {
  (void)number;
  nursery *home = handle->data;
  for (;;) {
    siginfo_t ended = {0};
    if (waitid(P_ALL, 0, &ended, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0) return;
    if (ended.si_pid == 0) return;
    pid_t group = getpgid(ended.si_pid);
    family *owner = find_family(home, ended.si_pid, group);
    if (owner) {
      reap(owner);
    } else if (getsid(ended.si_pid) != getsid(0)) {
      waitpid(ended.si_pid, NULL, WNOHANG | WUNTRACED); /* a daemon that we have adopted */
    } else {
      break;
    }
  }
  for (family *each = home->first, *next; each; each = next) {
    next = each->next;
    reap(each);
  }
}

nursery *nursery_open(uv_loop_t *loop) {
  nursery *self = calloc(1, sizeof *self);
  if (!self || uv_signal_init(loop, &self->child_signal) != 0) {
    free(self);
    return NULL;
  }
  self->child_signal.data = self;
  takeover_begin(&self->child_signal, on_child_signal);
  return self;
}

static void signal_all(const family *self, int number) {
  siginfo_t ignored;
  /* While it has a child of ours, the group's id cannot have gone to anyone else. */
  if (waitid(P_PGID, (id_t)self->group, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0) {
    kill(-self->group, number);
  }
  for (int i = 0; i < self->started; i++) {
    pid_t pid = self->stages[i].pid;
    if (pid && getpgid(pid) != self->group) kill(pid, number);
  }
}

static void free_nursery(uv_handle_t *handle) { free(handle->data); }

void nursery_close(nursery *self) {
  for (const family *each = self->first; each; each = each->next) signal_all(each, SIGKILL);
  while (self->first) {
    family *each = self->first;
    /* One that we may not signal, such as a child of sudo, is not waited for. */
    while (kill(-each->group, 0) == 0 && waitpid(-each->group, NULL, 0) > 0) continue;
    leave_nursery(each);
  }
  guardian_dismiss(&self->guardian);
  takeover_end(&self->child_signal);
  uv_close((uv_handle_t *)&self->child_signal, free_nursery);
}

family *family_new(uv_loop_t *loop, int stage_count, uint64_t kill_after_ms) {
  family *self = calloc(1, sizeof *self + (size_t)stage_count * sizeof(stage));
  if (!self) return NULL;
  self->kill_after_ms = kill_after_ms;
  uv_timer_init(loop, &self->timer);
  self->timer.data = self;
  return self;
}

static int start_leader(family *self, nursery *home, launch *first, pid_t *pid) {
  int error = guardian_admit(&home->guardian, &self->ward);
  if (error) return error;
  first->announce = guardian_announce;
  first->data = &self->ward;
  *pid = launch_start(first);
  if (*pid < 0) {
    guardian_discharge(&self->ward);
    return first->error;
  }
  self->group = *pid;
  self->nursery = home;
  self->next = home->first;
  if (self->next) self->next->prev = self;
  home->first = self;
  return 0;
}

int family_start(family *self, nursery *home, launch *next) {
  pid_t pid = -1;
  next->group = self->group;
  if (self->started == 0) {
    int error = start_leader(self, home, next, &pid);
    if (error) return error;
  } else if ((pid = launch_start(next)) < 0) {
    return next->error;
  }
  self->stages[self->started++].pid = pid;
  self->alive++;
  return 0;
}

static void on_patience_over(uv_timer_t *timer) {
  signal_all(timer->data, SIGKILL);
  reap(timer->data);
}

void family_stop(family *self) {
  if (self->stopping || family_gone(self)) return;
  self->stopping = true;
  signal_all(self, SIGTERM);
  signal_all(self, SIGCONT);
  uv_update_time(self->timer.loop);
  uv_timer_start(&self->timer, on_patience_over, self->kill_after_ms, 0);
}

void family_release(family *self) {
  self->on_change = NULL;
  if (family_gone(self)) uv_close((uv_handle_t *)&self->timer, free_family);
}
