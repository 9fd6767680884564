/* A small HTTP server on libmicrohttpd. It never blocks and has no thread: its owner polls one
 * descriptor. scripts/types/httpd_driver.lua describes what it offers. */
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

#include "../common/error_code.h"
#include "../common/object.h"
#include "weir.h"

/* With these a client can hold nothing for long, and all together little. */
enum { MAX_CONNECTIONS = 48, CONNECTION_BYTES = 16 << 10, IDLE_SECONDS = 30, MAX_ROUNDS = 8 };

typedef struct server {
  struct MHD_Daemon *daemon;
  lua_State *L; /* during a run, with the handler at HANDLER */
  int connection_count;
  struct MHD_Connection *connections[MAX_CONNECTIONS]; /* the longest without an answer first */
} server;

enum { SELF = 1, HANDLER };

static void forget_connection(server *self, const struct MHD_Connection *connection) {
  int kept = 0;
  for (int i = 0; i < self->connection_count; i++) {
    if (self->connections[i] != connection) self->connections[kept++] = self->connections[i];
  }
  self->connection_count = kept;
}

/* Makes room at the cost of the one that has been idle longest, so that slow clients cannot lock
 * others out. */
static void note_activity(server *self, struct MHD_Connection *connection) {
  forget_connection(self, connection);
  if (self->connection_count == MAX_CONNECTIONS) {
    struct MHD_Connection *oldest = self->connections[0];
    shutdown(MHD_get_connection_info(oldest, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
             SHUT_RDWR);
    forget_connection(self, oldest);
  }
  self->connections[self->connection_count++] = connection;
}

static void on_connection(void *data, struct MHD_Connection *connection, void **unused,
                          enum MHD_ConnectionNotificationCode what) {
  (void)unused;
  if (what == MHD_CONNECTION_NOTIFY_STARTED) {
    note_activity(data, connection);
  } else {
    forget_connection(data, connection);
  }
}

typedef struct exchange {
  struct MHD_Connection *connection;
  const char *method, *path;
  struct MHD_Response *response;
  unsigned status;
} exchange;

/* (name) */
static int look_up(lua_State *L) {
  const exchange *asked = lua_touserdata(L, lua_upvalueindex(1));
  enum MHD_ValueKind kind = (enum MHD_ValueKind)lua_tointeger(L, lua_upvalueindex(2));
  lua_pushstring(L, MHD_lookup_connection_value(asked->connection, kind, luaL_checkstring(L, 1)));
  return 1;
}

static void push_look_up(lua_State *L, exchange *asked, enum MHD_ValueKind kind) {
  lua_pushlightuserdata(L, asked);
  lua_pushinteger(L, kind);
  lua_pushcclosure(L, look_up, 2);
}

/* (handler, exchange) */
static int ask_handler(lua_State *L) {
  enum { STATUS = 1, BODY, HEADERS };
  exchange *asked = lua_touserdata(L, 2);
  lua_settop(L, 1);
  lua_pushstring(L, asked->method);
  lua_pushstring(L, asked->path);
  push_look_up(L, asked, MHD_HEADER_KIND);
  push_look_up(L, asked, MHD_GET_ARGUMENT_KIND);
  lua_call(L, 4, 3);
  size_t length = 0;
  const char *body = luaL_checklstring(L, BODY, &length);
  asked->status = (unsigned)luaL_checkinteger(L, STATUS);
  asked->response = MHD_create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY);
  for (lua_pushnil(L); asked->response && lua_next(L, HEADERS); lua_pop(L, 1)) {
    MHD_add_response_header(asked->response, lua_tostring(L, -2), lua_tostring(L, -1));
  }
  return 0;
}

static bool has_body(struct MHD_Connection *connection) {
  const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
  return (length && strcmp(length, "0") != 0) ||
         MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Transfer-Encoding");
}

/* libmicrohttpd calls this once for the head and once more for the end. An answer to the first
 * closes the connection, which is right for a body that is not going to be read. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **begun) {
  (void)version;
  (void)upload;
  (void)upload_size;
  server *self = data;
  exchange asked = {connection, method, path, NULL, MHD_HTTP_CONTENT_TOO_LARGE};
  if (has_body(connection)) {
    static char refusal[] = "a request has no body here\n";
    asked.response =
        MHD_create_response_from_buffer(strlen(refusal), refusal, MHD_RESPMEM_PERSISTENT);
  } else if (!*begun) {
    *begun = self;
    return MHD_YES;
  } else {
    lua_pushcfunction(self->L, ask_handler);
    lua_pushvalue(self->L, HANDLER);
    lua_pushlightuserdata(self->L, &asked);
    if (lua_pcall(self->L, 2, 0, 0) != LUA_OK) lua_pop(self->L, 1);
    note_activity(self, connection);
  }
  if (!asked.response) return MHD_NO;
  enum MHD_Result queued = MHD_queue_response(connection, asked.status, asked.response);
  MHD_destroy_response(asked.response);
  return queued;
}

static int server_run(lua_State *L) {
  server *self = lua_touserdata(L, SELF);
  self->L = L;
  MHD_UNSIGNED_LONG_LONG wait_ms = 0;
  for (int round = 0; self->daemon && round < MAX_ROUNDS && wait_ms == 0; round++) {
    MHD_run(self->daemon);
    if (MHD_get_timeout(self->daemon, &wait_ms) == MHD_NO) break;
  }
  return 0;
}

static int server_close(lua_State *L) {
  server *self = lua_touserdata(L, SELF);
  if (self->daemon) MHD_stop_daemon(self->daemon);
  self->daemon = NULL;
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
  if (bind(listener, address->ai_addr, address->ai_addrlen) == 0 && listen(listener, 128) == 0) {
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

/* (host, port) */
static int server_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"run", server_run}, {"close", server_close}, {"__gc", server_close}, {NULL, NULL}};
  server *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (server){0};
  set_methods(L, methods);
  struct addrinfo *found = NULL;
  const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
  int status = getaddrinfo(luaL_checkstring(L, 1), luaL_checkstring(L, 2), &hints, &found);
  if (status != 0) return fail(L, gai_strerror(status));
  int listener = bind_socket(found);
  int error = errno;
  freeaddrinfo(found);
  if (listener < 0) return fail(L, strerror(error));
  // clang-format off
  self->daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, self,
      MHD_OPTION_LISTEN_SOCKET, listener,
      MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS + 16U,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
      MHD_OPTION_NOTIFY_CONNECTION, on_connection, self,
      MHD_OPTION_END);
  // clang-format on
  if (!self->daemon) return fail(L, "libmicrohttpd cannot start");
  lua_pushinteger(L, port_of(listener));
  lua_pushinteger(L, MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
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
