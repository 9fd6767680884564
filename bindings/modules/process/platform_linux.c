#include <sys/mman.h>
#include <sys/prctl.h>

#include "platform.h"

void platform_adopt_orphans(void) { prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); }

int platform_anonymous_file(void) { return memfd_create("groups", MFD_CLOEXEC); }
