/* A system call on the thread pool. Failures are results: nil, a code such as "ENOENT", a text. */
#ifndef FS_REQUEST_H
#define FS_REQUEST_H

#include <lauxlib.h>
#include <sys/stat.h>

#include "weir.h"

typedef struct request request;

/* A userdata. Its strings lie on the stack of the waiting function. */
struct request {
  long (*call)(request *self);                      /* on the pool; negative, with errno, to fail */
  int (*answer)(lua_State *L, const request *self); /* pushes the results; NULL for `true` */
  const char *path, *other;
  struct file *file;
  int flags;
  mode_t mode;
  size_t size;

  long result;
  int error;
  struct stat status;
  char buffer[];
};

/* Pushes a copy of `settings`, with a buffer of this size, and runs it. Use it with `return`. */
int request_run(lua_State *L, const request *settings, size_t buffer_size);

/* Pushes nil, the code and the text of this errno, and returns 3. */
int request_fail(lua_State *L, int error);

/* The type of a file, as fs.stat names it: "file", "directory", "link" and so on. */
const char *request_type_name(mode_t mode);

/* For `answer`: pushes the request's `status` as fs.stat's table, and returns 1. */
int request_push_status(lua_State *L, const request *self);

#endif
