#include "locks.h"

#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

#include "../common/error_code.h"
#include "../common/object.h"

static int fail(lua_State *L, int error) {
  lua_pushnil(L);
  push_error_code(L, error);
  return 3;
}

/* (locks, offset) -> whether it was free */
static int set_lock(lua_State *L, short type) {
  const int *descriptor = lua_touserdata(L, 1);
  struct flock range = {
      .l_type = type, .l_whence = SEEK_SET, .l_start = luaL_checkinteger(L, 2), .l_len = 1};
  bool is_set = fcntl(*descriptor, F_OFD_SETLK, &range) == 0;
  if (!is_set && errno != EAGAIN && errno != EACCES) return fail(L, errno);
  lua_pushboolean(L, is_set);
  return 1;
}

static int locks_take(lua_State *L) { return set_lock(L, F_WRLCK); }

static int locks_release(lua_State *L) { return set_lock(L, F_UNLCK); }

static int locks_close(lua_State *L) {
  int *descriptor = lua_touserdata(L, 1);
  if (*descriptor >= 0) close(*descriptor);
  *descriptor = -1;
  return 0;
}

int locks_open(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"take", locks_take},
      {"release", locks_release},
      {"__close", locks_close},
      {"__gc", locks_close},
      {NULL, NULL},
  };
  const char *path = luaL_checkstring(L, 1);
  int *descriptor = lua_newuserdatauv(L, sizeof *descriptor, 0);
  *descriptor = -1;
  set_methods(L, methods);
  *descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  return *descriptor < 0 ? fail(L, errno) : 1;
}
