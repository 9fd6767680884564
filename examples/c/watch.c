/* A module that waits on a libuv handle.
 * watch.change(directory) returns the name of the next file that changes in it.
 *   cc -shared -fPIC $(pkg-config --cflags weir) watch.c -o watch.so */
#include <lauxlib.h>
#include <limits.h>
#include <stdlib.h>
#include <uv.h>
#include <weir.h>

/* This is no userdata: libuv needs its handle until the close callback, whatever Lua collects. */
typedef struct watcher {
  uv_fs_event_t handle;
  weir_op *op;
  char *name; /* in a userdata on the waiting function's stack */
} watcher;

static void free_watcher(uv_handle_t *handle) { free(handle); }

/* Ends the wait, for a change or a cancellation. Closing the handle makes sure that this runs only
 * once. */
static void end(void *data) {
  watcher *self = data;
  weir_op_finish(self->op);
  uv_close((uv_handle_t *)&self->handle, free_watcher);
}

static void on_change(uv_fs_event_t *handle, const char *name, int events, int status) {
  (void)events;
  watcher *self = (watcher *)handle;
  snprintf(self->name, NAME_MAX + 1, "%s", status == 0 && name ? name : "");
  end(self);
}

static int changed(lua_State *L) {
  lua_pushstring(L, lua_touserdata(L, -1));
  return 1;
}

static int change(lua_State *L) {
  const char *directory = luaL_checkstring(L, 1);
  char *name = lua_newuserdatauv(L, NAME_MAX + 1, 0);
  weir_op *op = weir_op_prepare(L); /* the last call that may raise while nothing is held */
  watcher *self = malloc(sizeof *self);
  if (!self) return luaL_error(L, "not enough memory");
  *self = (watcher){.op = op, .name = name};
  uv_fs_event_init(weir_uv_loop(L), &self->handle);
  int status = uv_fs_event_start(&self->handle, on_change, directory, 0);
  if (status < 0) {
    uv_close((uv_handle_t *)&self->handle, free_watcher);
    weir_push_error(L, "io", "cannot watch '%s': %s", directory, uv_strerror(status));
    return lua_error(L);
  }
  return weir_op_wait(L, op, "a file to change", end, self, changed);
}

WEIR_API int luaopen_watch(lua_State *L) {
  static const luaL_Reg functions[] = {{"change", change}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
