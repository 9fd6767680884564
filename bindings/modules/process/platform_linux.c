#include <sys/mman.h>
#include <sys/prctl.h>

#include "platform.h"

bool platform_adopt_orphans(bool adopt) {
  int former = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &former, 0, 0, 0);
  prctl(PR_SET_CHILD_SUBREAPER, (unsigned long)adopt, 0, 0, 0);
  return former != 0;
}

int platform_anonymous_file(void) { return memfd_create("groups", MFD_CLOEXEC); }
