#include "descriptors.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <unistd.h>

/* Linux's default ceiling. A hard limit may be far higher than any table should grow. */
enum { MAX_LIMIT = 1 << 20 };

static struct {
  pthread_mutex_t lock;
  int users;
  rlim_t original, raised; /* soft limits */
  int spare;               /* or -1 */
} process = {.lock = PTHREAD_MUTEX_INITIALIZER, .spare = -1};

static bool set_soft_limit(rlim_t soft) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
  limit.rlim_cur = soft;
  return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static void raise_limit(void) {
  struct rlimit limit = {MAX_LIMIT, MAX_LIMIT};
  getrlimit(RLIMIT_NOFILE, &limit);
  rlim_t wanted = limit.rlim_max < MAX_LIMIT ? limit.rlim_max : MAX_LIMIT;
  process.original = process.raised = limit.rlim_cur;
  if (wanted > limit.rlim_cur && set_soft_limit(wanted)) process.raised = wanted;
}

static void close_spare(void) {
  if (process.spare >= 0) close(process.spare);
  process.spare = -1;
}

/* The spare must not take the number of a standard stream that the host has closed. */
static void open_spare(void) {
  process.spare = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (process.spare <= STDERR_FILENO) close_spare();
}

void descriptors_open(void) {
  pthread_mutex_lock(&process.lock);
  if (process.users++ == 0) {
    raise_limit();
    open_spare();
  }
  pthread_mutex_unlock(&process.lock);
}

void descriptors_close(void) {
  pthread_mutex_lock(&process.lock);
  if (--process.users == 0) {
    close_spare();
    if (process.raised != process.original) set_soft_limit(process.original);
  }
  pthread_mutex_unlock(&process.lock);
}

void *descriptors_load_library(const char *path) {
  pthread_mutex_lock(&process.lock);
  close_spare();
  void *library = dlopen(path, RTLD_NOW);
  open_spare();
  pthread_mutex_unlock(&process.lock);
  return library;
}

/* The C library starts the shell of io.popen, so only the shell itself can lower its limit. */
void descriptors_limit_command(lua_State *L, int index) {
  if (process.raised == process.original) return;
  const char *command = luaL_checkstring(L, index);
  lua_pushfstring(L, "ulimit -S -n %I; %s", (lua_Integer)process.original, command);
  lua_replace(L, index);
}

int descriptors_read_limits(lua_State *L) {
  lua_pushinteger(L, process.raised < MAX_LIMIT ? (lua_Integer)process.raised : MAX_LIMIT);
  if (process.raised == process.original) return 1;
  lua_pushinteger(L, (lua_Integer)process.original);
  return 2;
}
