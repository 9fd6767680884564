/* weir_wait_fd, as weir.h describes it. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "bindings/base/no_memory.h"
#include "wait.h"

/* One wait. It is freed when libuv has closed its handle. */
typedef struct fd_wait {
  uv_poll_t poll;
  /* libuv allows one handle for each descriptor, and aborts if that is closed under it. */
  int duplicate;
  weir_op *op;
} fd_wait;

static void free_wait(uv_handle_t *poll) {
  weir_budget_free(&weir_container_of(poll->loop, weir_loop, uv)->budget, poll->data,
                   sizeof(fd_wait));
}

static void end_wait(void *data) {
  fd_wait *self = data;
  uv_close((uv_handle_t *)&self->poll, free_wait);
  close(self->duplicate);
  weir_op_finish(self->op);
}

/* An error counts as ready: the module's next read or write reports it. */
static void on_ready(uv_poll_t *poll, int status, int events) {
  (void)status;
  (void)events;
  end_wait(poll->data);
}

/* Returns 0 or an errno. */
static int init_poll(fd_wait *self, uv_loop_t *loop, int fd) {
  self->duplicate = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (self->duplicate < 0) return errno;
  /* libuv makes the descriptor non-blocking, which every process that shares it would see. */
  int flags = fcntl(self->duplicate, F_GETFL);
  int status = uv_poll_init(loop, &self->poll, self->duplicate);
  if (!(flags & O_NONBLOCK)) fcntl(self->duplicate, F_SETFL, flags);
  if (status < 0) close(self->duplicate);
  return -status;
}

static int raise_cannot_wait(lua_State *L, const char *label, int error) {
  char code[32];
  weir_push_error(L, "io", "cannot wait for %s: %s", label, strerror(error));
  lua_pushstring(L, uv_err_name_r(-error, code, sizeof code));
  lua_setfield(L, -2, "code");
  return lua_error(L);
}

static int continue_after_yield(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  wait_end(L);
  return runtime_of(L)->current->op_continuation(L);
}

/* Calling the continuation directly would overflow the C stack if it kept waiting again. */
static int yield_then(lua_State *L, lua_CFunction continuation) {
  runner *self = runtime_of(L)->current;
  self->op_continuation = continuation;
  weir_fiber_yield(&self->fiber);
  return lua_yieldk(L, 0, 0, continue_after_yield);
}

int weir_wait_fd(lua_State *L, const char *label, int fd, int events, lua_CFunction continuation) {
  if (events == 0 || (events & ~(WEIR_READABLE | WEIR_WRITABLE))) {
    return weir_misuse(L, "bad events: expected WEIR_READABLE, WEIR_WRITABLE or both, got %d",
                       events);
  }
  weir_loop *loop = &runtime_of(L)->loop;
  weir_op *op = weir_op_prepare(L);
  fd_wait *self = weir_budget_alloc(&loop->budget, sizeof *self);
  if (!self) return memory_raise(L);
  int error = init_poll(self, &loop->uv, fd);
  if (error) {
    weir_budget_free(&loop->budget, self, sizeof *self);
    /* epoll gives EPERM for what never blocks, such as a regular file. */
    return error == EPERM ? yield_then(L, continuation) : raise_cannot_wait(L, label, error);
  }
  self->op = op;
  self->poll.data = self;
  int wanted =
      (events & WEIR_READABLE ? UV_READABLE : 0) | (events & WEIR_WRITABLE ? UV_WRITABLE : 0);
  uv_poll_start(&self->poll, wanted, on_ready);
  return weir_op_wait(L, op, label, end_wait, self, continuation);
}
