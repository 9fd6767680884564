/* The C half of weir.fs. scripts/types/fs_driver.lua describes what it offers. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "compress.h"
#include "file.h"
#include "request.h"
#include "text.h"

static long call_stat(request *self) { return stat(self->path, &self->status); }
static long call_lstat(request *self) { return lstat(self->path, &self->status); }
static long call_mkdir(request *self) { return mkdir(self->path, self->mode); }
static long call_chmod(request *self) { return chmod(self->path, self->mode); }
static long call_rmdir(request *self) { return rmdir(self->path); }
static long call_unlink(request *self) { return unlink(self->path); }
static long call_rename(request *self) { return rename(self->path, self->other); }
static long call_realpath(request *self) { return realpath(self->path, self->buffer) ? 0 : -1; }

/* What cannot be opened or synced by its nature, such as a link, is left as it is. */
static long call_sync(request *self) {
  int descriptor = open(self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
  if (descriptor < 0) return errno == EACCES || errno == ELOOP || errno == ENXIO ? 0 : -1;
  bool synced =
      fstat(descriptor, &self->status) == 0 && (fsync(descriptor) == 0 || errno == EINVAL);
  int error = errno;
  close(descriptor);
  errno = error;
  return synced ? 0 : -1;
}

static int push_type(lua_State *L, const request *self) {
  lua_pushstring(L, request_type_name(self->status.st_mode));
  return 1;
}

static int push_buffer(lua_State *L, const request *self) {
  lua_pushstring(L, self->buffer);
  return 1;
}

/* Each takes a path, and perhaps another or a mode. */
static const struct path_call {
  const char *name;
  long (*call)(request *self);
  int (*answer)(lua_State *L, const request *self);
  size_t buffer_size;
} PATH_CALLS[] = {
    {"stat", call_stat, request_push_status, 0},
    {"lstat", call_lstat, request_push_status, 0},
    {"mkdir", call_mkdir, NULL, 0},
    {"chmod", call_chmod, NULL, 0},
    {"rmdir", call_rmdir, NULL, 0},
    {"unlink", call_unlink, NULL, 0},
    {"rename", call_rename, NULL, 0},
    {"sync", call_sync, push_type, 0},
    {"realpath", call_realpath, push_buffer, PATH_MAX},
};

static int run_path_call(lua_State *L) {
  const struct path_call *kind = lua_touserdata(L, lua_upvalueindex(1));
  request call = {.call = kind->call, .answer = kind->answer, .path = luaL_checkstring(L, 1)};
  if (lua_type(L, 2) == LUA_TSTRING) call.other = lua_tostring(L, 2);
  if (lua_type(L, 2) == LUA_TNUMBER) call.mode = (mode_t)lua_tointeger(L, 2);
  return request_run(L, &call, kind->buffer_size);
}

/* Names are taken to be UTF-8, whatever the process's locale, so that `?` is one character. */
static int matches(lua_State *L) {
  static locale_t utf8;
  const char *pattern = luaL_checkstring(L, 1);
  const char *name = luaL_checkstring(L, 2);
  if (!utf8) utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
  locale_t former = uselocale(utf8);
  lua_pushboolean(L, fnmatch(pattern, name, FNM_PERIOD) == 0);
  uselocale(former);
  return 1;
}

/* Apart from math.random, which --seed makes the same in every process. */
static int unique_word(lua_State *L) {
  unsigned long long bits = uv_hrtime();
  uv_random(NULL, NULL, &bits, sizeof bits, 0, NULL);
  char word[2 * sizeof bits + 1];
  snprintf(word, sizeof word, "%016llx", bits);
  lua_pushstring(L, word);
  return 1;
}

WEIR_API int luaopen_weir_driver_fs(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"compressor", compressor_new},
      {"file", file_new},
      {"matches", matches},
      {"unique_word", unique_word},
      {"converter", text_converter},
      {"decode", text_decode},
      {"line", text_line},
      {"whole_lines", text_whole_lines},
      {NULL, NULL},
  };
  luaL_newlib(L, functions);
  for (size_t i = 0; i < sizeof PATH_CALLS / sizeof *PATH_CALLS; i++) {
    lua_pushlightuserdata(L, (void *)&PATH_CALLS[i]);
    lua_pushcclosure(L, run_path_call, 1);
    lua_setfield(L, -2, PATH_CALLS[i].name);
  }
  return 1;
}
