/* What a transfer receives, and its life. */
#include "transfer.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "../common/error_code.h"
#include "../common/object.h"
#include "../common/out_of_memory.h"

enum { REQUEST = 1, CLEANUP, TRANSFER_VALUES = CLEANUP };
enum { SESSION = 1, METATABLE, MAIN_THREAD };
/* A look-up takes a pair of sockets, and its thread opens files and sockets of its own. */
enum { DESCRIPTORS_TO_CONNECT = 4 };
enum { MAX_HEAD = 256 << 10, STREAM_BUFFER = 256 << 10 };

static void notify(transfer *self) {
  if (self->op) weir_op_finish(self->op);
  self->op = NULL;
}

static void note_arrival(transfer *self) {
  if (self->requester) weir_note_request(self->requester, WEIR_STAGE_ARRIVED);
  self->requester = NULL;
}

/* Returns what libcurl's callback is to. */
static size_t keep(transfer *self, received *into, const char *bytes, size_t count, size_t most) {
  transfer_note_progress(self);
  size_t needed = into->length + count;
  self->own_cause = "too long";
  if (needed > most) return 0;
  self->own_cause = "no memory";
  if (needed > into->capacity) {
    size_t capacity = needed + needed / 2 + 256;
    if (!weir_charge(self->state, capacity - into->capacity)) return 0;
    char *grown = realloc(into->bytes, capacity);
    if (!grown) {
      weir_refund(self->state, capacity - into->capacity);
      return 0;
    }
    *into = (received){grown, into->length, capacity};
  }
  self->own_cause = NULL;
  if (count > 0) memcpy(into->bytes + into->length, bytes, count);
  into->length = needed;
  return count;
}

static void drop(transfer *self, received *kept) {
  weir_refund(self->state, kept->capacity);
  free(kept->bytes);
  *kept = (received){0};
}

static size_t on_header(char *line, size_t size, size_t count, void *data) {
  transfer *self = data;
  if (self->was_sent) note_arrival(self);
  /* What came before was a proxy's answer, or an interim one. */
  if (count > strlen("HTTP/") && memcmp(line, "HTTP/", strlen("HTTP/")) == 0) {
    self->head.length = 0;
    self->head_lines = 0;
    self->head_is_whole = false;
  }
  if (line[0] == '\r' || line[0] == '\n') self->head_is_whole = true;
  /* An old server may fold a header over several lines. */
  for (received *head = &self->head; (line[0] == ' ' || line[0] == '\t') && head->length > 0 &&
                                     isspace((unsigned char)head->bytes[head->length - 1]);) {
    head->length--;
  }
  self->head_lines++;
  return keep(self, &self->head, line, size * count, MAX_HEAD);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *data) {
  transfer *self = data;
  if (!self->streams) return keep(self, &self->body, bytes, size * count, self->max_received);
  self->entry.paused = self->body.length >= STREAM_BUFFER;
  if (self->entry.paused) return CURL_WRITEFUNC_PAUSE;
  notify(self);
  return keep(self, &self->body, bytes, size * count, SIZE_MAX);
}

static void note_if_shortage(transfer *self, int descriptor) {
  if (descriptor < 0 && (errno == EMFILE || errno == ENFILE)) self->session->shortages++;
}

static curl_socket_t on_open_socket(void *self, curlsocktype purpose, struct curl_sockaddr *peer) {
  (void)purpose;
  ((transfer *)self)->entry.is_connected = false;
  int descriptor = socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
  note_if_shortage(self, descriptor);
  return descriptor;
}

/* libcurl does not tell why a look-up has failed, or why it could not read the certificates. */
static void look_for_shortage(transfer *self) {
  int taken[DESCRIPTORS_TO_CONNECT];
  int count = 0;
  for (; count < DESCRIPTORS_TO_CONNECT; count++) {
    taken[count] = fcntl(uv_backend_fd(self->session->loop), F_DUPFD_CLOEXEC, 0);
    note_if_shortage(self, taken[count]);
    if (taken[count] < 0) break;
  }
  while (count > 0) close(taken[--count]);
}

static int on_look_up(void *resolver, void *reserved, void *self) {
  (void)resolver;
  (void)reserved;
  ((transfer *)self)->entry.is_connected = false;
  look_for_shortage(self);
  session_expect_pair(((transfer *)self)->session);
  return 0;
}

/* Whether nothing has been sent, and a lack of descriptors may be why. */
static bool has_run_short(transfer *self, CURLcode result) {
  long refusal = 0;
  curl_easy_getinfo(self->entry.easy, CURLINFO_OS_ERRNO, &refusal);
  switch (result) {
    case CURLE_COULDNT_CONNECT:
      if (refusal != 0 && refusal != EMFILE && refusal != ENFILE) return false;
      break;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_SSL_CACERT_BADFILE: look_for_shortage(self); break;
    default: return false;
  }
  return !self->was_sent && self->session->shortages != self->shortages_before;
}

static void on_end(session_entry *ended, CURLcode result) {
  transfer *self = (transfer *)ended;
  if (result != CURLE_OK && has_run_short(self, result)) self->own_cause = "EMFILE";
  self->ended = true;
  note_arrival(self);
  /* libcurl takes a connection that ends inside the headers for an empty response. */
  self->result = result == CURLE_OK && !self->head_is_whole ? CURLE_PARTIAL_FILE : result;
  notify(self);
}

static void abandon(transfer *self, CURLcode result) {
  session_remove(self->session, &self->entry);
  on_end(&self->entry, result);
}

static void cancel(void *self) { abandon(self, CURLE_ABORTED_BY_CALLBACK); }

/* Whether a proxy has answered CONNECT with a status that no retry would change. */
static bool is_tunnel_refused(const transfer *self) {
  long status = 0;
  curl_easy_getinfo(self->entry.easy, CURLINFO_HTTP_CONNECTCODE, &status);
  return status >= 300 && status < 500 && status != 408 && status != 429;
}

static const char *cause_of(const transfer *self) {
  if (self->own_cause) return self->own_cause;
  if (is_tunnel_refused(self)) return "refused";
  switch (self->result) {
    case CURLE_OPERATION_TIMEDOUT: return "timeout";
    case CURLE_OUT_OF_MEMORY: return "no memory";
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_URL_MALFORMAT: return "refused";
    default: return "network";
  }
}

static int push_failure(lua_State *L, const transfer *self) {
  const upload *body = &self->upload;
  lua_pushnil(L);
  if (body->bad_path) {
    lua_pushliteral(L, "refused");
    lua_pushfstring(L, "cannot read '%s': %s", body->bad_path,
                    body->error ? strerror(body->error) : "it has shrunk while it was sent");
  } else {
    lua_pushstring(L, cause_of(self));
    lua_pushstring(L, self->message[0] ? self->message : curl_easy_strerror(self->result));
  }
  return 3;
}

static int transfer_next(lua_State *L) {
  transfer *self = lua_touserdata(L, 1);
  bool has_failed = self->ended && self->result != CURLE_OK;
  bool has_piece = self->streams && self->body.length > 0;
  if (has_failed && !has_piece) return push_failure(L, self);
  if (!self->ended && !has_piece) {
    self->op = weir_op_prepare(L);
    return weir_op_wait(L, self->op, "an HTTP response", cancel, self, transfer_next);
  }
  lua_pushlstring(L, self->body.bytes, self->body.length);
  lua_pushboolean(L, self->ended && !has_failed);
  self->body.length = 0;
  if (self->entry.paused && !self->ended) {
    self->entry.paused = false;
    transfer_note_progress(self);
    CURLcode result = curl_easy_pause(self->entry.easy, CURLPAUSE_CONT);
    if (result != CURLE_OK) abandon(self, result);
  }
  return 2;
}

/* Adds "Name: value" to the table on top. Values of one name are joined. */
static void add_header(lua_State *L, char *line, const char *end) {
  char *colon = memchr(line, ':', (size_t)(end - line));
  if (!colon || strncmp(line, "HTTP/", strlen("HTTP/")) == 0) return;
  for (char *letter = line; letter < colon; letter++) {
    if (*letter >= 'A' && *letter <= 'Z') *letter += 'a' - 'A';
  }
  const char *value = colon + 1;
  while (value < end && isspace((unsigned char)*value)) value++;
  while (end > value && isspace((unsigned char)end[-1])) end--;
  const char *name = lua_pushlstring(L, line, (size_t)(colon - line));
  lua_pushvalue(L, -1);
  bool repeated = lua_rawget(L, -3) != LUA_TNIL && strcmp(name, "location") != 0 &&
                  strcmp(name, "retry-after") != 0;
  if (repeated) {
    lua_pushstring(L, strcmp(name, "set-cookie") == 0 ? "\n" : ", "); /* a cookie may have commas */
  } else {
    lua_pop(L, 1);
  }
  lua_pushlstring(L, value, (size_t)(end - value));
  if (repeated) lua_concat(L, 3);
  lua_rawset(L, -3);
}

static int transfer_head(lua_State *L) {
  const transfer *self = lua_touserdata(L, 1);
  long status = 0;
  curl_easy_getinfo(self->entry.easy, CURLINFO_RESPONSE_CODE, &status);
  lua_pushinteger(L, status);
  lua_createtable(
      L, 0, self->head_lines > 2 ? self->head_lines - 2 : 0); /* less the status and the end */
  for (size_t at = 0; at < self->head.length;) {
    char *line = self->head.bytes + at;
    const char *end = memchr(line, '\n', self->head.length - at);
    if (!end) break;
    add_header(L, line, end);
    at += (size_t)(end - line) + 1;
  }
  return 2;
}

static int transfer_close(lua_State *L) {
  transfer *self = lua_touserdata(L, 1);
  note_arrival(self);
  session_remove(self->session, &self->entry);
  if (self->entry.easy) session_return(self->session, self->entry.easy);
  curl_slist_free_all(self->headers);
  upload_close(&self->upload);
  drop(self, &self->head);
  drop(self, &self->body);
  *self = (transfer){.state = self->state, .ended = true};
  lua_getiuservalue(L, 1, CLEANUP);
  weir_undefer(L, -1);
  return 0;
}

/* (request) */
static int transfer_start(lua_State *L) {
  weir_op *requester = weir_op_prepare(L); /* so that a cancelled task sends nothing */
  transfer *self = lua_newuserdatauv(L, sizeof *self, TRANSFER_VALUES);
  *self = (transfer){
      .entry.on_end = on_end,
      .session = *(session **)lua_touserdata(L, lua_upvalueindex(SESSION)),
      .state = lua_tothread(L, lua_upvalueindex(MAIN_THREAD)),
  };
  self->shortages_before = self->session->shortages;
  lua_pushvalue(L, lua_upvalueindex(METATABLE));
  lua_setmetatable(L, -2);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, REQUEST);
  weir_defer(L, -1);
  lua_setiuservalue(L, -2, CLEANUP);
  CURL *easy = self->entry.easy = session_borrow(self->session);
  if (!easy) return raise_out_of_memory(L);
  if (!transfer_configure(L, 1, self)) {
    push_error_code(L, self->upload.error);
    lua_pushstring(L, self->upload.bad_path);
    return 4;
  }
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, self);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, self);
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_open_socket);
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, self);
  curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_look_up);
  curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, self);
  weir_note_request(self->requester = requester, WEIR_STAGE_BEGUN);
  return session_add(self->session, &self->entry) ? 1 : raise_out_of_memory(L);
}

static int close_idle(lua_State *L) {
  lua_pushboolean(L, session_close_idle(*(session **)lua_touserdata(L, lua_upvalueindex(SESSION))));
  return 1;
}

static int session_collect(lua_State *L) {
  session **box = lua_touserdata(L, 1);
  if (*box) session_close(*box);
  return 0;
}

void transfer_register(lua_State *L) {
  static const luaL_Reg methods[] = {{"next", transfer_next},   {"head", transfer_head},
                                     {"close", transfer_close}, {"__close", transfer_close},
                                     {"__gc", transfer_close},  {NULL, NULL}};
  session **box = push_box(L, session_collect);
  *box = session_open(weir_uv_loop(L));
  if (!*box) raise_out_of_memory(L);
  lua_pushvalue(L, -1);
  lua_pushcclosure(L, close_idle, SESSION);
  lua_setfield(L, -3, "close_idle");
  luaL_newlib(L, methods);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  lua_pushcclosure(L, transfer_start, MAIN_THREAD);
  lua_setfield(L, -2, "start");
}
