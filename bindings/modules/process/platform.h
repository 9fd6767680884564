/* What the process driver needs beyond POSIX. */
#ifndef PROCESS_PLATFORM_H
#define PROCESS_PLATFORM_H

#include <stdbool.h>

/* Makes descendants whose parent has gone into children of this process, so that waitpid can tell
 * when a whole process group has ended; or stops that. Returns the former setting. */
bool platform_adopt_orphans(bool adopt);

/* A descriptor, closed on exec, of a file that has no name; or -1. */
int platform_anonymous_file(void);

#endif
