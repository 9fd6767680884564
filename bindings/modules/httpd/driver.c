/* A small HTTP server on libmicrohttpd. It never blocks and has no thread: its owner polls one
 * descriptor. scripts/types/httpd_driver.lua describes what it offers. */
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "../common/error_code.h"
#include "../common/object.h"
#include "weir.h"

/* With these a client can hold nothing for long, and all together little. */
enum { CONNECTION_BYTES = 16 << 10, IDLE_SECONDS = 30, MAX_ROUNDS = 8, MAX_EVENTS = 64 };

typedef enum stage {
  STAGE_NEW,      /* the head of a request has not been seen */
  STAGE_HEAD,     /* it has, and no body follows */
  STAGE_READING,  /* an exchange gets the body */
  STAGE_DEFERRED, /* the exchange owes the answer, and the connection is suspended */
  STAGE_ANSWERED,
} stage;

/* A connection, and the request that it is at. */
typedef struct client {
  TAILQ_ENTRY(client) link;
  struct client_list *list; /* NULL once it has been told to give way */
  struct MHD_Connection *connection;
  stage stage;
  char *target;
  struct MHD_Response *response;
  unsigned status;
} client;

TAILQ_HEAD(client_list, client);

typedef struct server {
  struct MHD_Daemon *daemon;
  lua_State *L; /* during a run or the closing, with the slots below on its stack */
  /* An epoll set of libmicrohttpd's own, of the suspended connections, which that leaves out, and
   * of `more_to_do`, an eventfd for work that no socket announces. */
  int events, more_to_do;
  int count, max_count;    /* of the clients in both lists */
  struct client_list idle; /* the longest without progress first */
  struct client_list deferred;
} server;

/* EXCHANGES has each exchange by its client, and each client by its exchange. */
enum { SELF = 1, HANDLER, EXCHANGES };

static int socket_of(const client *peer) {
  return MHD_get_connection_info(peer->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static client *client_of(struct MHD_Connection *connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void take_out(server *self, client *peer) {
  if (!peer->list) return;
  TAILQ_REMOVE(peer->list, peer, link);
  peer->list = NULL;
  self->count--;
}

/* To the end of the list. */
static void move_to(server *self, client *peer, struct client_list *list) {
  take_out(self, peer);
  TAILQ_INSERT_TAIL(list, peer, link);
  peer->list = list;
  self->count++;
}

/* A new connection gets room at the cost of the one that has been idle longest, so that slow
 * clients cannot lock others out. */
static void on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode what) {
  server *self = data;
  client *peer = *context;
  if (what == MHD_CONNECTION_NOTIFY_STARTED) {
    client *oldest = self->count >= self->max_count ? TAILQ_FIRST(&self->idle) : NULL;
    if (oldest) {
      shutdown(socket_of(oldest), SHUT_RDWR);
      take_out(self, oldest);
    }
    peer = *context = calloc(1, sizeof *peer);
    if (!peer) return;
    peer->connection = connection;
    move_to(self, peer, &self->idle);
  } else if (peer) {
    take_out(self, peer);
    free(peer->target);
    free(peer);
  }
}

/* The path that libmicrohttpd gives is decoded, so a slash in a name would look like any other. */
static void *on_target(void *unused, const char *target, struct MHD_Connection *connection) {
  (void)unused;
  client *peer = client_of(connection);
  if (!peer) return NULL;
  free(peer->target);
  peer->target = strdup(target);
  return NULL;
}

/* What a protected call is about. */
typedef struct call {
  client *peer;
  const char *method, *path; /* for the handler */
  bool has_body;
  const char *event, *bytes; /* for an exchange */
  size_t size;
} call;

/* Calls `function` with the handler, the exchanges and `about`. False if it has raised. */
static bool protect(server *self, lua_CFunction function, call *about) {
  lua_State *L = self->L;
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, about);
  lua_pushvalue(L, HANDLER);
  lua_pushvalue(L, EXCHANGES);
  if (lua_pcall(L, 3, 0, 0) == LUA_OK) return true;
  lua_pop(L, 1);
  return false;
}

/* (name) */
static int look_up(lua_State *L) {
  struct MHD_Connection *connection = lua_touserdata(L, lua_upvalueindex(1));
  enum MHD_ValueKind kind = (enum MHD_ValueKind)lua_tointeger(L, lua_upvalueindex(2));
  lua_pushstring(L, MHD_lookup_connection_value(connection, kind, luaL_checkstring(L, 1)));
  return 1;
}

static void push_look_up(lua_State *L, const client *peer, enum MHD_ValueKind kind) {
  lua_pushlightuserdata(L, peer->connection);
  lua_pushinteger(L, kind);
  lua_pushcclosure(L, look_up, 2);
}

/* From the status, the body and the headers that begin at `first`. */
static void set_response(lua_State *L, client *peer, int first) {
  size_t length = 0;
  const char *body = luaL_checklstring(L, first + 1, &length);
  luaL_checktype(L, first + 2, LUA_TTABLE);
  peer->status = (unsigned)luaL_checkinteger(L, first);
  peer->stage = STAGE_ANSWERED;
  peer->response = MHD_create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY);
  for (lua_pushnil(L); peer->response && lua_next(L, first + 2); lua_pop(L, 1)) {
    MHD_add_response_header(peer->response, lua_tostring(L, -2), lua_tostring(L, -1));
  }
}

static int ask_handler(lua_State *L) {
  enum { RESULT = EXCHANGES + 1 };
  const call *about = lua_touserdata(L, 1);
  client *peer = about->peer;
  lua_pushvalue(L, HANDLER);
  lua_pushstring(L, about->method);
  lua_pushstring(L, about->path);
  push_look_up(L, peer, MHD_HEADER_KIND);
  push_look_up(L, peer, MHD_GET_ARGUMENT_KIND);
  lua_pushstring(L, peer->target);
  lua_pushboolean(L, about->has_body);
  lua_call(L, 6, 3);
  if (!lua_istable(L, RESULT)) {
    set_response(L, peer, RESULT);
    return 0;
  }
  lua_pushvalue(L, RESULT);
  lua_rawsetp(L, EXCHANGES, peer);
  lua_pushvalue(L, RESULT);
  lua_pushlightuserdata(L, peer);
  lua_rawset(L, EXCHANGES);
  peer->stage = STAGE_READING;
  return 0;
}

static int call_exchange(lua_State *L) {
  const call *about = lua_touserdata(L, 1);
  if (lua_rawgetp(L, EXCHANGES, about->peer) == LUA_TNIL) return 0;
  lua_getfield(L, -1, about->event);
  lua_insert(L, -2);
  lua_pushlstring(L, about->bytes, about->size);
  lua_call(L, 2, 0);
  return 0;
}

static bool tell(server *self, client *peer, const char *event, const char *bytes, size_t size) {
  call about = {.peer = peer, .event = event, .bytes = bytes, .size = size};
  return protect(self, call_exchange, &about);
}

static void suspend(server *self, client *peer) {
  struct epoll_event event = {.events = EPOLLRDHUP | EPOLLONESHOT, .data.ptr = peer};
  epoll_ctl(self->events, EPOLL_CTL_ADD, socket_of(peer), &event);
  peer->stage = STAGE_DEFERRED;
  move_to(self, peer, &self->deferred);
  MHD_suspend_connection(peer->connection);
}

/* Without a response, the connection is then closed. */
static void resume(server *self, client *peer) {
  epoll_ctl(self->events, EPOLL_CTL_DEL, socket_of(peer), NULL);
  peer->stage = STAGE_ANSWERED;
  move_to(self, peer, &self->idle);
  MHD_resume_connection(peer->connection);
  eventfd_write(self->more_to_do, 1);
}

static bool has_body(struct MHD_Connection *connection) {
  const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
  return (length && strcmp(length, "0") != 0) ||
         MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Transfer-Encoding");
}

/* libmicrohttpd calls this for the head, for each piece of the body, for the end, and after a
 * suspension. An answer to the head closes the connection, which is right only for a body that is
 * not going to be read. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **context) {
  (void)version;
  server *self = data;
  client *peer = *context = client_of(connection);
  if (!peer || !peer->list || !peer->target) return MHD_NO;
  if (peer->stage == STAGE_DEFERRED) return MHD_YES;
  move_to(self, peer, &self->idle);
  call about = {.peer = peer, .method = method, .path = path};
  if (peer->stage == STAGE_NEW) {
    peer->stage = STAGE_HEAD;
    about.has_body = has_body(connection);
    if (about.has_body && !protect(self, ask_handler, &about)) return MHD_NO;
    if (peer->stage != STAGE_ANSWERED) return MHD_YES;
  } else if (*upload_size > 0) {
    size_t size = *upload_size;
    *upload_size = 0;
    return tell(self, peer, "on_data", upload, size) ? MHD_YES : MHD_NO;
  }
  if (peer->stage == STAGE_HEAD && !protect(self, ask_handler, &about)) return MHD_NO;
  if (peer->stage == STAGE_READING && !tell(self, peer, "on_end", "", 0)) return MHD_NO;
  if (peer->stage == STAGE_READING) {
    suspend(self, peer);
    return MHD_YES;
  }
  return peer->response ? MHD_queue_response(connection, peer->status, peer->response) : MHD_NO;
}

static void on_completed(void *data, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode why) {
  (void)connection;
  (void)why;
  server *self = data;
  client *peer = *context;
  if (!peer) return;
  lua_State *L = self->L;
  tell(self, peer, "on_close", "", 0);
  if (lua_rawgetp(L, EXCHANGES, peer) == LUA_TNIL) {
    lua_pop(L, 1);
  } else {
    lua_pushnil(L);
    lua_rawset(L, EXCHANGES);
    lua_pushnil(L);
    lua_rawsetp(L, EXCHANGES, peer);
  }
  if (peer->response) MHD_destroy_response(peer->response);
  peer->response = NULL;
  peer->stage = STAGE_NEW;
}

/* Readies the stack for libmicrohttpd's callbacks. */
static server *enter(lua_State *L) {
  server *self = lua_touserdata(L, SELF);
  lua_settop(L, HANDLER);
  lua_getiuservalue(L, SELF, 1);
  self->L = L;
  return self;
}

static void tell_hang_ups(server *self) {
  struct epoll_event ready[MAX_EVENTS];
  int count = epoll_wait(self->events, ready, MAX_EVENTS, 0);
  for (int i = 0; i < count; i++) {
    if (ready[i].data.ptr) tell(self, ready[i].data.ptr, "on_hang_up", "", 0);
  }
}

static int server_run(lua_State *L) {
  server *self = enter(L);
  if (!self->daemon) return 0;
  eventfd_read(self->more_to_do, &(eventfd_t){0});
  if (!TAILQ_EMPTY(&self->deferred)) tell_hang_ups(self);
  MHD_UNSIGNED_LONG_LONG wait_ms = 0;
  for (int round = 0; round < MAX_ROUNDS && wait_ms == 0; round++) {
    MHD_run(self->daemon);
    if (MHD_get_timeout(self->daemon, &wait_ms) == MHD_NO) return 0;
  }
  if (wait_ms == 0) eventfd_write(self->more_to_do, 1);
  return 0;
}

/* (exchange, status, body, headers) */
static int server_answer(lua_State *L) {
  enum { EXCHANGE = 2, STATUS };
  server *self = lua_touserdata(L, SELF);
  lua_getiuservalue(L, SELF, 1);
  lua_pushvalue(L, EXCHANGE);
  lua_rawget(L, -2);
  client *peer = lua_touserdata(L, -1);
  if (!peer || peer->stage == STAGE_ANSWERED) return 0;
  bool is_suspended = peer->stage == STAGE_DEFERRED;
  set_response(L, peer, STATUS);
  if (is_suspended) resume(self, peer);
  return 0;
}

static int server_close(lua_State *L) {
  server *self = enter(L);
  while (!TAILQ_EMPTY(&self->deferred)) resume(self, TAILQ_FIRST(&self->deferred));
  if (self->daemon) MHD_stop_daemon(self->daemon);
  if (self->events >= 0) close(self->events);
  if (self->more_to_do >= 0) close(self->more_to_do);
  self->daemon = NULL;
  self->events = self->more_to_do = -1;
  return 0;
}

static int fail(lua_State *L, const char *why) {
  lua_pushnil(L);
  lua_pushstring(L, why);
  return 2;
}

/* -1, with errno set, if it cannot. */
static int bind_socket(const struct addrinfo *address) {
  int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (listener < 0) return -1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (bind(listener, address->ai_addr, address->ai_addrlen) == 0 &&
      listen(listener, SOMAXCONN) == 0) {
    return listener;
  }
  int error = errno;
  close(listener);
  errno = error;
  return -1;
}

static int port_of(int listener) {
  union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
  } bound = {0};
  getsockname(listener, &bound.any, &(socklen_t){sizeof bound});
  return ntohs(bound.any.sa_family == AF_INET ? bound.v4.sin_port : bound.v6.sin6_port);
}

/* (host, port, connections) */
static int server_new(lua_State *L) {
  static const luaL_Reg methods[] = {{"run", server_run},
                                     {"answer", server_answer},
                                     {"close", server_close},
                                     {"__gc", server_close},
                                     {NULL, NULL}};
  server *self = lua_newuserdatauv(L, sizeof *self, 1);
  *self = (server){.events = -1, .more_to_do = -1, .max_count = (int)luaL_checkinteger(L, 3)};
  TAILQ_INIT(&self->idle);
  TAILQ_INIT(&self->deferred);
  lua_newtable(L);
  lua_setiuservalue(L, -2, 1);
  set_methods(L, methods);
  self->events = epoll_create1(EPOLL_CLOEXEC);
  self->more_to_do = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (self->events < 0 || self->more_to_do < 0) return fail(L, strerror(errno));
  struct addrinfo *found = NULL;
  const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
  int status = getaddrinfo(luaL_checkstring(L, 1), luaL_checkstring(L, 2), &hints, &found);
  if (status != 0) return fail(L, gai_strerror(status));
  int listener = bind_socket(found);
  int error = errno;
  freeaddrinfo(found);
  if (listener < 0) return fail(L, strerror(error));
  // clang-format off
  self->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
      on_request, self,
      MHD_OPTION_LISTEN_SOCKET, listener,
      MHD_OPTION_CONNECTION_LIMIT, (unsigned)self->max_count + 16U,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
      MHD_OPTION_NOTIFY_CONNECTION, on_connection, self,
      MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL,
      MHD_OPTION_NOTIFY_COMPLETED, on_completed, self,
      MHD_OPTION_END);
  // clang-format on
  if (!self->daemon) return fail(L, "libmicrohttpd cannot start");
  int sockets = MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
  struct epoll_event readable = {.events = EPOLLIN};
  if (epoll_ctl(self->events, EPOLL_CTL_ADD, sockets, &readable) < 0 ||
      epoll_ctl(self->events, EPOLL_CTL_ADD, self->more_to_do, &readable) < 0) {
    return fail(L, strerror(errno));
  }
  lua_pushinteger(L, port_of(listener));
  lua_pushinteger(L, self->events);
  return 3;
}

static int random_hex(lua_State *L) {
  unsigned char bytes[16];
  char text[2 * sizeof bytes + 1];
  int status = uv_random(NULL, NULL, bytes, sizeof bytes, 0, NULL);
  if (status < 0) return luaL_error(L, "no random bytes: %s", uv_strerror(status));
  for (size_t i = 0; i < sizeof bytes; i++) snprintf(text + 2 * i, 3, "%02x", bytes[i]);
  lua_pushstring(L, text);
  return 1;
}

WEIR_API int luaopen_weir_driver_httpd(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"listen", server_new}, {"random_hex", random_hex}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
