#include "terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static bool hand_over(pid_t group, bool only_from_us) {
  int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
  if (terminal < 0) return false;
  sigset_t blocked;
  sigset_t former;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTTOU); /* or taking it back would stop us */
  pthread_sigmask(SIG_BLOCK, &blocked, &former);
  bool allowed = !only_from_us || tcgetpgrp(terminal) == getpgrp();
  bool handed = allowed && tcsetpgrp(terminal, group) == 0;
  pthread_sigmask(SIG_SETMASK, &former, NULL);
  close(terminal);
  return handed;
}

bool terminal_lend(pid_t group) { return hand_over(group, true) && kill(-group, SIGCONT) == 0; }

void terminal_reclaim(void) { hand_over(getpgrp(), false); }
