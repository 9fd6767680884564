/* Makes calls of the C library fail as they do on a machine that is short of something.
 * tests/cli/shortage_test.lua preloads it into weir, whose script then requires it. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <lauxlib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <weir.h>

enum { NONE, NO_THREADS, FULL_DISK, OVER_QUOTA, NO_ENTRY_TYPES };

static atomic_int fault;

/* A child has no Lua to link it to. */
__attribute__((constructor)) static void stay_here(void) { unsetenv("LD_PRELOAD"); }

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved
WEIR_API int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*run)(void *), void *data) {
  return fault == NO_THREADS ? EAGAIN : REAL(pthread_create)(thread, attributes, run, data);
}

/* SQLite's way to write. */
WEIR_API ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  if (fault != FULL_DISK && fault != OVER_QUOTA) return REAL(pwrite64)(file, bytes, count, offset);
  errno = fault == FULL_DISK ? ENOSPC : EDQUOT;
  return -1;
}

/* As on some network file systems. */
WEIR_API struct dirent *readdir(DIR *directory) {
  struct dirent *entry = REAL(readdir)(directory);
  if (entry && fault == NO_ENTRY_TYPES) entry->d_type = DT_UNKNOWN;
  return entry;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static int set_fault(lua_State *L) {
  static const char *const names[] = {"none",       "no threads",     "full disk",
                                      "over quota", "no entry types", NULL};
  fault = luaL_checkoption(L, 1, NULL, names);
  return 0;
}

WEIR_API int luaopen_faults(lua_State *L) {
  lua_pushcfunction(L, set_fault);
  return 1;
}
