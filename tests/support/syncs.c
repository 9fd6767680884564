/* Preloaded, it names each fsync and rename on stderr. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((visibility("default"))) int fsync(int fd) {
  fputs("fsync ", stderr);
  return fdatasync(fd);
}

__attribute__((visibility("default"))) int rename(const char *old, const char *new) {
  fputs("rename ", stderr);
  return renameat(AT_FDCWD, old, AT_FDCWD, new);
}
