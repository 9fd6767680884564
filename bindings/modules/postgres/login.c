#include "login.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <uv.h>

#include "../common/out_of_memory.h"
#include "background.h"

enum { POLL_MS = 20, FIRST_CANCEL_PAUSE_MS = 50, MAX_CANCELS = 8 };

/* Shared by the task and the thread. Whichever takes `op` finishes it. */
typedef struct login {
  atomic_int owners;
  _Atomic(weir_op *) op;
  PGconn *handle;
  bool timed_out;
  char url[];
} login;

static void release(login *self) {
  if (--self->owners > 0) return;
  PQfinish(self->handle);
  free(self);
}

static void finish(void *data) {
  login *self = data;
  weir_op *op = atomic_exchange(&self->op, NULL);
  if (op) weir_op_finish(op);
}

static uint64_t now_ms(void) { return uv_hrtime() / 1000000; }

/* libpq applies this setting only in its blocking calls, which could not be abandoned. */
static uint64_t connect_timeout_ms(PGconn *handle) {
  long seconds = 0;
  PQconninfoOption *options = PQconninfo(handle);
  for (const PQconninfoOption *each = options; each && each->keyword; each++) {
    if (each->val && strcmp(each->keyword, "connect_timeout") == 0) {
      seconds = strtol(each->val, NULL, 10);
    }
  }
  PQconninfoFree(options);
  return seconds > 0 && seconds < INT32_MAX ? (uint64_t)seconds * 1000 : UINT64_MAX;
}

/* False if the attempt is over. */
static bool await_socket(login *self, short events, uint64_t timeout_ms) {
  struct pollfd watched = {.fd = PQsocket(self->handle), .events = events};
  for (uint64_t began_ms = now_ms(); self->op;) {
    if (poll(&watched, 1, POLL_MS) > 0) return true;
    if (now_ms() - began_ms < timeout_ms) continue;
    /* libpq takes a socket that is shut while it connects for a refusal, and tries the next host.
     */
    self->timed_out = true;
    return PQstatus(self->handle) == CONNECTION_STARTED && shutdown(watched.fd, SHUT_RDWR) == 0;
  }
  return false;
}

static void ignore_notice(void *data, const PGresult *notice) {
  (void)data;
  (void)notice;
}

static void log_in(void *data) {
  login *self = data;
  /* The URL overrides what comes before it. */
  const char *const names[] = {
      "fallback_application_name", "connect_timeout", "keepalives_idle", "keepalives_interval",
      "keepalives_count",          "dbname",          "client_encoding", NULL};
  const char *const values[] = {"weir", "10", "30", "10", "3", self->url, "UTF8", NULL};
  PGconn *handle = self->handle = PQconnectStartParams(names, values, true);
  if (PQstatus(handle) != CONNECTION_BAD) {
    PQsetNoticeReceiver(handle, ignore_notice, NULL);
    PQsetErrorVerbosity(handle, PQERRORS_VERBOSE); /* the only way to a refusal's SQLSTATE */
    uint64_t timeout_ms = connect_timeout_ms(handle);
    PostgresPollingStatusType next = PGRES_POLLING_WRITING;
    while (next != PGRES_POLLING_OK && next != PGRES_POLLING_FAILED &&
           await_socket(self, next == PGRES_POLLING_READING ? POLLIN : POLLOUT, timeout_ms)) {
      next = PQconnectPoll(handle);
    }
  }
  finish(self);
  release(self);
}

void login_drop(connection *self) {
  if (self->login) release(self->login);
  self->login = NULL;
}

static int logged_in(lua_State *L) {
  connection *self = lua_touserdata(L, 1);
  bool timed_out = self->login->timed_out;
  self->handle = self->login->handle;
  self->login->handle = NULL;
  login_drop(self);
  if (!self->handle) return raise_out_of_memory(L);
  bool is_open = PQstatus(self->handle) == CONNECTION_OK &&
                 PQsetnonblocking(self->handle, true) == 0 && PQenterPipelineMode(self->handle);
  lua_pushboolean(L, is_open);
  if (is_open) return 1;
  lua_pushstring(L, timed_out ? "it does not answer" : PQerrorMessage(self->handle));
  return 2;
}

int login_start(lua_State *L) {
  connection *self = lua_touserdata(L, 1);
  size_t length = 0;
  const char *url = luaL_checklstring(L, 2, &length);
  luaL_argcheck(L, !self->handle && !self->login, 1, "it has been connected before");
  weir_op *op = weir_op_prepare(L);
  login *attempt = calloc(1, sizeof *attempt + length + 1);
  if (!attempt) return raise_out_of_memory(L);
  attempt->owners = 2;
  attempt->op = op;
  memcpy(attempt->url, url, length);
  int error = background_start(log_in, attempt);
  if (error) {
    free(attempt);
    lua_pushboolean(L, false);
    lua_pushstring(L, strerror(error));
    return 2;
  }
  self->login = attempt;
  return weir_op_wait(L, op, WAIT_LABEL, finish, attempt, logged_in);
}

/* Drops what the server sends, and tells whether it has hung up in that time. */
static bool await_end(int socket, uint64_t timeout_ms) {
  struct pollfd watched = {.fd = socket, .events = POLLIN};
  char dropped[16384];
  for (uint64_t began_ms = now_ms(); now_ms() - began_ms < timeout_ms;) {
    if (poll(&watched, 1, POLL_MS) > 0 && recv(socket, dropped, sizeof dropped, 0) <= 0)
      return true;
  }
  return false;
}

/* A server ignores a request that overtakes its statement, so it is repeated until the session has
 * ended. The first comes before the hanging up, after which a pooler would not pass it on. */
static void cancel_and_finish(void *data) {
  PGconn *handle = data;
  PGcancel *request = PQgetCancel(handle);
  char problem[256];
  for (int tries = 0; tries < MAX_CANCELS && PQcancel(request, problem, sizeof problem); tries++) {
    shutdown(PQsocket(handle), SHUT_WR);
    if (await_end(PQsocket(handle), (uint64_t)FIRST_CANCEL_PAUSE_MS << tries)) break;
  }
  PQfreeCancel(request);
  PQfinish(handle);
}

void login_end(PGconn *handle) {
  if (PQtransactionStatus(handle) != PQTRANS_ACTIVE) {
    PQfinish(handle);
  } else if (background_start(cancel_and_finish, handle) != 0) {
    shutdown(PQsocket(handle), SHUT_RDWR); /* PQfinish would send what is still queued */
    PQfinish(handle);
  }
}
