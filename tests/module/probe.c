/* A module on weir.h alone, for tests/lua/module_test.lua. */
#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>
#include <weir.h>

static int cancellations;

static void free_handle(uv_handle_t *handle) { free(handle); }

static void on_timer(uv_timer_t *timer) {
  weir_op_finish(timer->data);
  uv_close((uv_handle_t *)timer, free_handle);
}

/* It ends later, as a real operation would. */
static void cancel(void *timer) {
  cancellations++;
  uv_timer_start(timer, on_timer, 1, 0);
}

static int return_first(lua_State *L) {
  lua_settop(L, 1);
  return 1;
}

/* (value, duration) */
static int echo_after(lua_State *L) {
  double seconds = weir_check_duration(L, 2, "delay");
  weir_op *op = weir_op_prepare(L);
  uv_timer_t *timer = malloc(sizeof *timer);
  if (!timer) return luaL_error(L, "no memory");
  uv_timer_init(weir_uv_loop(L), timer);
  timer->data = op;
  uv_timer_start(timer, on_timer, (uint64_t)(seconds * 1000), 0);
  return weir_op_wait(L, op, "the probe's timer", cancel, timer, return_first);
}

static int echo_at_once(lua_State *L) {
  weir_op *op = weir_op_prepare(L);
  weir_op_finish(op);
  return weir_op_wait(L, op, "nothing", NULL, NULL, return_first);
}

static void *finish_elsewhere(void *op) {
  weir_op_finish(op);
  return NULL;
}

static int echo_from_thread(lua_State *L) {
  weir_op *op = weir_op_prepare(L);
  pthread_t thread;
  if (pthread_create(&thread, NULL, finish_elsewhere, op) != 0) return luaL_error(L, "no thread");
  pthread_detach(thread);
  return weir_op_wait(L, op, "a thread", NULL, NULL, return_first);
}

static int charge(lua_State *L) {
  lua_pushboolean(L, weir_charge(L, (size_t)luaL_checkinteger(L, 1)));
  return 1;
}

static int refund(lua_State *L) {
  weir_refund(L, (size_t)luaL_checkinteger(L, 1));
  return 0;
}

static void square_on_pool(void *number) { *(lua_Integer *)number *= *(lua_Integer *)number; }

static int return_square(lua_State *L) {
  lua_pushinteger(L, *(lua_Integer *)lua_touserdata(L, -1));
  return 1;
}

static int square(lua_State *L) {
  lua_Integer *number = lua_newuserdatauv(L, sizeof *number, 0);
  *number = luaL_checkinteger(L, 1);
  return weir_work(L, "a square", square_on_pool, number, return_square);
}

static int count_cancellations(lua_State *L) {
  lua_pushinteger(L, cancellations);
  return 1;
}

static int check_fd(lua_State *L) { return (int)luaL_checkinteger(L, 1); }

static int socket_pair(lua_State *L) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return luaL_error(L, "no sockets");
  lua_pushinteger(L, ends[0]);
  lua_pushinteger(L, ends[1]);
  return 2;
}

static int open_fd(lua_State *L) {
  lua_pushinteger(L, open(luaL_checkstring(L, 1), O_RDONLY));
  return 1;
}

static int close_fd(lua_State *L) {
  close(check_fd(L));
  return 0;
}

static int is_blocking(lua_State *L) {
  lua_pushboolean(L, !(fcntl(check_fd(L), F_GETFL) & O_NONBLOCK));
  return 1;
}

/* (fd, text) -> whether there was room for any of it */
static int try_send(lua_State *L) {
  const char *text = luaL_checkstring(L, 2);
  lua_pushboolean(L, send(check_fd(L), text, lua_rawlen(L, 2), MSG_DONTWAIT | MSG_NOSIGNAL) > 0);
  return 1;
}

/* (fd) -> one byte, or "" at the end. It is its own continuation. */
static int receive_byte(lua_State *L) {
  char byte = 0;
  ssize_t count = recv(check_fd(L), &byte, 1, MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) {
    return weir_wait_fd(L, "a byte", check_fd(L), WEIR_READABLE, receive_byte);
  }
  lua_pushlstring(L, &byte, count > 0);
  return 1;
}

/* (fd, events) -> fd */
static int wait_fd(lua_State *L) {
  return weir_wait_fd(L, "a descriptor", check_fd(L), (int)luaL_checkinteger(L, 2), return_first);
}

/* (stage), by its name in weir_stage */
static int note_request(lua_State *L) {
  static const char *const stages[] = {"begun", "sent", "sent first", "arrived", NULL};
  weir_note_request(weir_op_prepare(L), (weir_stage)luaL_checkoption(L, 1, NULL, stages));
  return 0;
}

static int yield_raw(lua_State *L) { return lua_yield(L, lua_gettop(L)); }

WEIR_API int luaopen_probe(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"echo_after", echo_after},
      {"echo_at_once", echo_at_once},
      {"square", square},
      {"echo_from_thread", echo_from_thread},
      {"charge", charge},
      {"refund", refund},
      {"cancellations", count_cancellations},
      {"socket_pair", socket_pair},
      {"open_fd", open_fd},
      {"close_fd", close_fd},
      {"is_blocking", is_blocking},
      {"try_send", try_send},
      {"receive_byte", receive_byte},
      {"wait_fd", wait_fd},
      {"note_request", note_request},
      {"yield_raw", yield_raw},
      {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
