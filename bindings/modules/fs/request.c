#include "request.h"

#include "../common/error_code.h"

static void work(void *data) {
  request *self = data;
  do {
    self->result = self->call(self);
  } while (self->result < 0 && errno == EINTR);
  self->error = self->result < 0 ? errno : 0;
}

static int worked(lua_State *L) {
  const request *self = lua_touserdata(L, -1);
  if (self->error) return request_fail(L, self->error);
  if (self->answer) return self->answer(L, self);
  lua_pushboolean(L, true);
  return 1;
}

int request_run(lua_State *L, const request *settings, size_t buffer_size) {
  request *self = lua_newuserdatauv(L, sizeof *self + buffer_size, 0);
  *self = *settings;
  return weir_work(L, "the file system", work, self, worked);
}

int request_fail(lua_State *L, int error) {
  lua_pushnil(L);
  push_error_code(L, error);
  return 3;
}

const char *request_type_name(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFREG: return "file";
    case S_IFDIR: return "directory";
    case S_IFLNK: return "link";
    case S_IFIFO: return "fifo";
    case S_IFSOCK: return "socket";
    default: return "device";
  }
}

int request_push_status(lua_State *L, const request *self) {
  const struct stat *status = &self->status;
  lua_createtable(L, 0, 4);
  lua_pushstring(L, request_type_name(status->st_mode));
  lua_setfield(L, -2, "type");
  lua_pushinteger(L, status->st_size);
  lua_setfield(L, -2, "size");
  lua_pushinteger(L, status->st_mode & 07777);
  lua_setfield(L, -2, "mode");
  lua_pushnumber(L, (double)status->st_mtim.tv_sec + (double)status->st_mtim.tv_nsec / 1e9);
  lua_setfield(L, -2, "mtime");
  return 1;
}
