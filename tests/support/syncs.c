/* Preloaded, it names each fsync, fdatasync and rename on stderr. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int fsync(int fd) {
  fputs("fsync ", stderr);
  return (int)syscall(SYS_fsync, fd);
}

__attribute__((visibility("default"))) int fdatasync(int fildes) {
  fputs("fdatasync ", stderr);
  return (int)syscall(SYS_fdatasync, fildes);
}

__attribute__((visibility("default"))) int rename(const char *old, const char *new) {
  fputs("rename ", stderr);
  return renameat(AT_FDCWD, old, AT_FDCWD, new);
}
