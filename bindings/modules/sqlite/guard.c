#include "guard.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* The bytes that SQLite locks for reading while a connection is open, from its file format. */
enum { SHARED_START = 0x40000002, SHARED_LENGTH = 510, MEMORY_IN_USE = 128 };

static int lock(int descriptor, short type, off_t start, off_t length) {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
  return descriptor >= 0 && fcntl(descriptor, F_OFD_SETLK, &range) == 0 ? 0 : errno;
}

int guard_take(guard *self, const char *path) {
  char beside[PATH_MAX + sizeof "-shm"];
  snprintf(beside, sizeof beside, "%s-shm", path);
  self->database = open(path, O_RDONLY | O_CLOEXEC);
  int error = lock(self->database, F_RDLCK, SHARED_START, SHARED_LENGTH);
  if (error) return error;
  self->shared_memory = open(beside, O_RDONLY | O_CLOEXEC);
  return lock(self->shared_memory, F_RDLCK, MEMORY_IN_USE, 1);
}

void guard_release(const guard *self) {
  lock(self->database, F_UNLCK, 0, 0);
  lock(self->shared_memory, F_UNLCK, 0, 0);
}

void guard_close(guard *self) {
  if (self->database >= 0) close(self->database);
  if (self->shared_memory >= 0) close(self->shared_memory);
  *self = GUARD_NONE;
}
