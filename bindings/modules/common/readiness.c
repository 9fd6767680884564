#include "readiness.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "error_code.h"

typedef struct watcher {
  uv_poll_t poll;
  int descriptor; /* a duplicate: libuv allows one watcher for each */
  weir_op *op;
} watcher;

static void free_watcher(uv_handle_t *poll) { free(poll->data); }

static void end(void *data) {
  watcher *self = data;
  uv_close((uv_handle_t *)&self->poll, free_watcher);
  close(self->descriptor);
  weir_op_finish(self->op);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
  (void)status;
  (void)events;
  end(poll->data);
}

/* Returns 0 or an errno. */
static int watch(watcher *self, uv_loop_t *loop, int descriptor) {
  self->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (self->descriptor < 0) return errno;
  /* libuv makes it non-blocking, and others that share our standard input would see that. */
  int flags = fcntl(descriptor, F_GETFL);
  int status = uv_poll_init(loop, &self->poll, self->descriptor);
  fcntl(descriptor, F_SETFL, flags);
  if (status < 0) close(self->descriptor);
  return -status;
}

bool readiness_now(int descriptor, int event) {
  struct pollfd asked = {.fd = descriptor, .events = event == UV_READABLE ? POLLIN : POLLOUT};
  return descriptor < 0 || poll(&asked, 1, 0) > 0;
}

int readiness_wait(lua_State *L, int descriptor, int event, lua_CFunction continuation) {
  weir_op *op = weir_op_prepare(L);
  watcher *self = malloc(sizeof *self);
  int error = self ? watch(self, weir_uv_loop(L), descriptor) : ENOMEM;
  if (error) {
    free(self);
    lua_pushnil(L);
    push_error_code(L, error);
    return 3;
  }
  self->op = op;
  self->poll.data = self;
  uv_poll_start(&self->poll, event, on_poll);
  return weir_op_wait(L, op, "a pipe or terminal", end, self, continuation);
}
