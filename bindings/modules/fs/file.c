#include "file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "../common/object.h"
#include "../common/readiness.h"
#include "request.h"

enum { PIPE_READ_SIZE = 64 << 10, ENTRIES_SIZE = 16 << 10, MAX_ENTRY = NAME_MAX + 3 };

enum { PATH = 1 };

/* A userdata. Its user value is the path that it was opened by. */
typedef struct file {
  pthread_mutex_t in_use; /* so that another task's close cannot pull the descriptor away */
  int descriptor;         /* or -1 */
  DIR *directory;
  bool pollable, regular;
  /* Moves only when a read has been delivered, so that a cancelled one skips nothing. */
  off_t offset;
  bool detached; /* it has given up its descriptor until the next read */
  dev_t device;
  ino_t inode;
  struct timespec modified; /* when it was detached, since an inode's number can be used again */
} file;

static long open_descriptor(request *call) {
  file *self = call->file;
  int flags = call->flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  self->descriptor = call->path ? open(call->path, flags, call->mode)
                                : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (self->descriptor < 0 || fstat(self->descriptor, &call->status) != 0) return -1;
  mode_t type = call->status.st_mode;
  self->regular = S_ISREG(type);
  self->device = call->status.st_dev;
  self->inode = call->status.st_ino;
  self->pollable = S_ISFIFO(type) || S_ISSOCK(type) || (S_ISCHR(type) && isatty(self->descriptor));
  if (self->regular && !call->path) self->offset = lseek(self->descriptor, 0, SEEK_CUR);
  if (call->flags & O_DIRECTORY) return (self->directory = fdopendir(self->descriptor)) ? 0 : -1;
  errno = EISDIR;
  return S_ISDIR(type) ? -1 : 0;
}

static int file_open(lua_State *L) {
  static const char *const ways[] = {"read", "create", "append", "list", NULL};
  static const int flags[] = {O_RDONLY, O_WRONLY | O_CREAT | O_EXCL, O_WRONLY | O_CREAT | O_APPEND,
                              O_RDONLY | O_DIRECTORY};
  request call = {.call = open_descriptor, .answer = request_push_status};
  call.file = lua_touserdata(L, 1);
  call.path = lua_tostring(L, 2);
  call.flags = flags[luaL_checkoption(L, 3, NULL, ways)];
  call.mode = (mode_t)luaL_optinteger(L, 4, 0666);
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, 1, PATH);
  return request_run(L, &call, 0);
}

static const char *path_of(lua_State *L) {
  lua_getiuservalue(L, 1, PATH);
  const char *path = lua_tostring(L, -1);
  lua_pop(L, 1);
  return path;
}

static bool is_same_file(const file *self, const struct stat *status) {
  return status->st_dev == self->device && status->st_ino == self->inode;
}

/* Only a regular file that is still where it was can be found again. */
static int file_detach(lua_State *L) {
  file *self = lua_touserdata(L, 1);
  const char *path = path_of(L);
  if (!path || pthread_mutex_trylock(&self->in_use) != 0) return 0;
  struct stat status;
  bool can = self->regular && self->descriptor >= 0 && stat(path, &status) == 0 &&
             is_same_file(self, &status);
  if (can) {
    close(self->descriptor);
    self->descriptor = -1;
    self->detached = true;
    self->modified = status.st_mtim;
  }
  pthread_mutex_unlock(&self->in_use);
  lua_pushboolean(L, can);
  return 1;
}

/* False with errno set. To go on in another file would pass off a mixture as one. */
static bool reattach(file *self, const char *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) return false;
  struct stat status;
  if (fstat(descriptor, &status) != 0 || !is_same_file(self, &status) ||
      status.st_mtim.tv_sec != self->modified.tv_sec ||
      status.st_mtim.tv_nsec != self->modified.tv_nsec) {
    close(descriptor);
    errno = ESTALE;
    return false;
  }
  self->descriptor = descriptor;
  self->detached = false;
  return true;
}

static long read_on_pool(request *call) {
  file *self = call->file;
  pthread_mutex_lock(&self->in_use);
  ssize_t length = -1;
  if (!self->regular) {
    length = read(self->descriptor, call->buffer, call->size);
  } else if (!self->detached || reattach(self, call->path)) {
    length = pread(self->descriptor, call->buffer, call->size, self->offset);
  }
  pthread_mutex_unlock(&self->in_use);
  return length;
}

static int push_chunk(lua_State *L, const request *call) {
  lua_pushlstring(L, call->buffer, (size_t)call->result);
  call->file->offset += call->result;
  return 1;
}

static const char WAIT_LABEL[] = "a pipe or terminal";

/* An error counts as readable, and so does a closed file, since the read then reports it. */
static bool is_readable(int descriptor) {
  struct pollfd asked = {.fd = descriptor, .events = POLLIN};
  return descriptor < 0 || poll(&asked, 1, 0) > 0;
}

static int read_when_ready(lua_State *L) {
  const file *self = lua_touserdata(L, 1);
  /* Standard input blocks, and another task may have read what woke this one. */
  if (!is_readable(self->descriptor)) {
    return readiness_wait(L, WAIT_LABEL, self->descriptor, WEIR_READABLE, read_when_ready);
  }
  char chunk[PIPE_READ_SIZE];
  ssize_t length = read(self->descriptor, chunk, sizeof chunk);
  if (length >= 0) {
    lua_pushlstring(L, chunk, (size_t)length);
    return 1;
  }
  if (errno != EAGAIN) return request_fail(L, errno);
  return readiness_wait(L, WAIT_LABEL, self->descriptor, WEIR_READABLE, read_when_ready);
}

static int file_read(lua_State *L) {
  file *self = lua_touserdata(L, 1);
  size_t size = (size_t)luaL_checkinteger(L, 2);
  if (self->pollable)
    return readiness_wait(L, WAIT_LABEL, self->descriptor, WEIR_READABLE, read_when_ready);
  request call = {.call = read_on_pool, .answer = push_chunk, .file = self, .size = size};
  call.path = path_of(L);
  return request_run(L, &call, size);
}

static long write_on_pool(request *call) {
  return write(call->file->descriptor, call->other, call->size);
}

static int push_count(lua_State *L, const request *call) {
  lua_pushinteger(L, call->result);
  return 1;
}

/* (file, data, bytes to skip) */
static request describe_write(lua_State *L) {
  request call = {.call = write_on_pool, .answer = push_count, .file = lua_touserdata(L, 1)};
  size_t skipped = (size_t)luaL_checkinteger(L, 3);
  call.other = luaL_checklstring(L, 2, &call.size) + skipped;
  call.size -= skipped;
  return call;
}

static int write_when_ready(lua_State *L) {
  request call = describe_write(L);
  call.result = write_on_pool(&call);
  if (call.result < 0 && errno != EAGAIN) return request_fail(L, errno);
  lua_pushinteger(L, call.result < 0 ? 0 : call.result);
  return 1;
}

static int file_write(lua_State *L) {
  request call = describe_write(L);
  if (!call.file->pollable) return request_run(L, &call, 0);
  return readiness_wait(L, WAIT_LABEL, call.file->descriptor, WEIR_WRITABLE, write_when_ready);
}

static unsigned char type_of(DIR *directory, const struct dirent *entry) {
  struct stat status;
  if (entry->d_type != DT_UNKNOWN) return entry->d_type;
  if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) return DT_LNK;
  return (unsigned char)IFTODT(status.st_mode);
}

/* Fills the buffer with entries: each a type byte, a name and a zero. Sets `flags` if more follow.
 */
static long read_entries(request *call) {
  DIR *directory = call->file->directory;
  char *end = call->buffer;
  while (!(call->flags = end + MAX_ENTRY > call->buffer + ENTRIES_SIZE)) {
    errno = 0;
    const struct dirent *entry = readdir(directory);
    if (!entry && errno) return -1;
    if (!entry) break;
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    *end++ = (char)type_of(directory, entry);
    end = stpcpy(end, entry->d_name) + 1;
  }
  return end - call->buffer;
}

static int add_entries(lua_State *L, const request *call) {
  for (const char *at = call->buffer; at < call->buffer + call->result; at += strlen(at + 1) + 2) {
    lua_pushstring(L, request_type_name((mode_t)DTTOIF(*at)));
    lua_setfield(L, 2, at + 1);
  }
  lua_pushboolean(L, call->flags);
  return 1;
}

static int file_entries(lua_State *L) {
  request call = {.call = read_entries, .answer = add_entries, .file = lua_touserdata(L, 1)};
  return request_run(L, &call, ENTRIES_SIZE);
}

static int file_close(lua_State *L) {
  file *self = lua_touserdata(L, 1);
  int result = 0;
  pthread_mutex_lock(&self->in_use);
  if (self->directory) {
    closedir(self->directory);
  } else if (self->descriptor >= 0) {
    result = close(self->descriptor) == 0 ? 0 : errno;
  }
  self->directory = NULL;
  self->detached = false;
  self->descriptor = -1;
  pthread_mutex_unlock(&self->in_use);
  if (result) return request_fail(L, result);
  lua_pushboolean(L, true);
  return 1;
}

int file_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"open", file_open},       {"read", file_read},     {"write", file_write},
      {"entries", file_entries}, {"close", file_close},   {"__close", file_close},
      {"__gc", file_close},      {"detach", file_detach}, {NULL, NULL},
  };
  file *self = lua_newuserdatauv(L, sizeof *self, PATH);
  *self = (file){.in_use = PTHREAD_MUTEX_INITIALIZER, .descriptor = -1};
  set_methods(L, methods);
  return 1;
}
