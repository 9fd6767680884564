#include "lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

enum { PAUSE_US = 200, SIGNATURE_SIZE = 20 };

void lock_init(side_lock *self, const char *database_path) {
  self->descriptor = -1;
  self->held = false;
  self->database_path = database_path;
  snprintf(self->path, sizeof self->path, "%s-lock", database_path);
}

/* The lock's last holder may have removed the file, and then another may hold its successor. */
static bool is_current(const side_lock *self) {
  struct stat status;
  return fstat(self->descriptor, &status) == 0 && status.st_nlink > 0;
}

/* Whoever may use the database must be able to open its lock, even one that root has made. */
static void copy_access(const side_lock *self) {
  struct stat database;
  if (stat(self->database_path, &database) != 0) return;
  fchmod(self->descriptor, database.st_mode & 0666);
  uid_t owner = geteuid() == 0 ? database.st_uid : (uid_t)-1;
  if (fchown(self->descriptor, owner, database.st_gid) != 0) return; /* it is not in that group */
}

static int try_once(side_lock *self) {
  if (self->descriptor < 0) {
    self->descriptor = open(self->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (self->descriptor >= 0) copy_access(self);
  }
  if (self->descriptor < 0 && errno == EEXIST) {
    self->descriptor = open(self->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (self->descriptor < 0 && errno == EACCES) { /* another user's */
      self->descriptor = open(self->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    }
    if (self->descriptor < 0 && errno == ENOENT) return EBUSY; /* its holder has just removed it */
  }
  if (self->descriptor < 0) return errno;
  if (flock(self->descriptor, LOCK_EX | LOCK_NB) != 0) return errno == EWOULDBLOCK ? EBUSY : errno;
  self->held = is_current(self);
  if (self->held) return 0;
  lock_close(self);
  return EBUSY;
}

/* flock cannot time out, and a frozen holder must not keep a task from being cancelled. */
int lock_take(side_lock *self, int timeout_ms) {
  uint64_t until_ns = uv_hrtime() + (uint64_t)timeout_ms * 1000000;
  int error = 0;
  while (!self->held && (error = try_once(self)) == EBUSY && uv_hrtime() < until_ns) {
    usleep(PAUSE_US);
  }
  return error;
}

void lock_release(side_lock *self) {
  if (self->held) flock(self->descriptor, LOCK_UN);
  self->held = false;
}

void lock_sign(const side_lock *self) {
  char text[SIGNATURE_SIZE + 1];
  snprintf(text, sizeof text, "%-*ld", SIGNATURE_SIZE, (long)getpid());
  if (pwrite(self->descriptor, text, SIGNATURE_SIZE, 0) < 0) return; /* it is only for messages */
}

long lock_holder(const side_lock *self) {
  char text[SIGNATURE_SIZE + 1] = "";
  return pread(self->descriptor, text, SIGNATURE_SIZE, 0) > 0 ? strtol(text, NULL, 10) : 0;
}

void lock_close(side_lock *self) {
  if (self->held) unlink(self->path);
  lock_release(self);
  if (self->descriptor >= 0) close(self->descriptor);
  self->descriptor = -1;
}
