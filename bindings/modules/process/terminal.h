/* Children run in their own process groups, so one that asks for a password is stopped by the
 * system. These calls lend it the terminal. */
#ifndef PROCESS_TERMINAL_H
#define PROCESS_TERMINAL_H

#include <stdbool.h>
#include <sys/types.h>

/* Makes the stopped `group` the foreground and continues it. False unless we are the foreground. */
bool terminal_lend(pid_t group);

/* Makes weir's own process group the foreground again. */
void terminal_reclaim(void);

#endif
