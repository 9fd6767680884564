#include "connection.h"

#include <errno.h>
#include <hiredis.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "../common/readiness.h"
#include "tls.h"
#include "transport.h"

/* What a task waits for, in dumps. */
#define WAIT_LABEL "Redis"

enum { SELF = 1, READ_SIZE = 16384 };

typedef struct connection {
  transport transport;
  redisReader *reader;
  redisReply *reply; /* while it is being turned into Lua values */
  char *output;
  size_t output_length, output_sent;
  int watch; /* an epoll descriptor with this socket and those that it watches, or -1 */
} connection;

static int fail(lua_State *L, const char *why, bool is_refusal) {
  lua_pushnil(L);
  lua_pushstring(L, why);
  lua_pushboolean(L, is_refusal);
  return 3;
}

static int fail_in_transport(lua_State *L, const transport *from) {
  const char *format = from->is_refusal ? "TLS failed: %s" : "%s";
  return fail(L, lua_pushfstring(L, format, from->problem), from->is_refusal);
}

static connection *check_open(lua_State *L) {
  connection *self = lua_touserdata(L, SELF);
  luaL_argcheck(L, self->reader, SELF, "closed connection");
  return self;
}

static void drop_reply(connection *self) {
  if (self->reply) freeReplyObject(self->reply);
  self->reply = NULL;
}

static void drop_output(connection *self) {
  free(self->output);
  self->output = NULL;
  self->output_length = self->output_sent = 0;
}

static int connection_close(lua_State *L) {
  connection *self = lua_touserdata(L, SELF);
  drop_reply(self);
  drop_output(self);
  transport_close(&self->transport);
  if (self->reader) redisReaderFree(self->reader);
  if (self->watch >= 0) close(self->watch);
  self->reader = NULL;
  self->watch = -1;
  return 0;
}

static bool append_command(connection *self, int count, const char **words, const size_t *lengths) {
  char *command = NULL;
  long long length = redisFormatCommandArgv(&command, count, words, lengths);
  if (length < 0) return false;
  char *output = realloc(self->output, self->output_length + (size_t)length);
  if (output) {
    memcpy(output + self->output_length, command, (size_t)length);
    self->output = output;
    self->output_length += (size_t)length;
  }
  redisFreeCommand(command);
  return output != NULL;
}

/* (self, words), which are strings and integers. */
static int connection_send(lua_State *L) {
  enum { DIGITS_SIZE = 24 };
  connection *self = check_open(L);
  size_t count = lua_rawlen(L, 2);
  size_t *lengths =
      lua_newuserdatauv(L, count * (sizeof(size_t) + sizeof(char *) + DIGITS_SIZE), 0);
  const char **words = (const char **)(lengths + count);
  char *digits = (char *)(words + count);
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, 2, (lua_Integer)i + 1) == LUA_TSTRING) {
      words[i] = lua_tolstring(L, -1, &lengths[i]);
    } else {
      words[i] = digits;
      lengths[i] = (size_t)snprintf(digits, DIGITS_SIZE, LUA_INTEGER_FMT, luaL_checkinteger(L, -1));
      digits += DIGITS_SIZE;
    }
  }
  return append_command(self, (int)count, words, lengths) ? 0 : raise_out_of_memory(L);
}

static void push_reply(lua_State *L, const redisReply *reply) {
  if (!lua_checkstack(L, 3)) raise_out_of_memory(L);
  if (reply->type == REDIS_REPLY_INTEGER) {
    lua_pushinteger(L, reply->integer);
  } else if (reply->type == REDIS_REPLY_ARRAY) {
    lua_createtable(L, (int)reply->elements, 0);
    for (size_t i = 0; i < reply->elements; i++) {
      push_reply(L, reply->element[i]);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
  } else if (reply->str) {
    lua_pushlstring(L, reply->str, reply->len);
  } else {
    lua_pushboolean(L, false);
  }
}

static int deliver(lua_State *L, connection *self) {
  bool is_refusal = self->reply->type == REDIS_REPLY_ERROR;
  if (is_refusal) lua_pushnil(L);
  push_reply(L, self->reply);
  drop_reply(self);
  if (!is_refusal) return 1;
  lua_pushboolean(L, true);
  return 3;
}

/* After a call of the transport that has made no progress. */
static int wait_or_fail(lua_State *L, connection *self, lua_CFunction continuation) {
  const transport *own = &self->transport;
  if (own->problem) return fail_in_transport(L, own);
  if (self->watch < 0)
    return readiness_wait(L, WAIT_LABEL, own->socket, own->awaited, continuation);
  struct epoll_event event = {.events = own->awaited == WEIR_WRITABLE ? EPOLLOUT : EPOLLIN};
  epoll_ctl(self->watch, EPOLL_CTL_MOD, own->socket, &event);
  return readiness_wait(L, WAIT_LABEL, self->watch, WEIR_READABLE, continuation);
}

/* Of two ready sockets, at least one is another's. */
static bool has_news(const connection *self) {
  struct epoll_event ready[2];
  int count = self->watch < 0 ? 0 : epoll_wait(self->watch, ready, 2, 0);
  return count == 2 || (count == 1 && ready[0].data.u32);
}

/* (self, never_waits): writes all that has been sent, and reads one reply. */
static int connection_receive(lua_State *L) {
  connection *self = check_open(L);
  drop_reply(self);
  if (has_news(self)) return 0;
  while (self->output_sent < self->output_length) {
    size_t count = transport_write(&self->transport, self->output + self->output_sent,
                                   self->output_length - self->output_sent);
    if (count == 0) return wait_or_fail(L, self, connection_receive);
    self->output_sent += count;
  }
  drop_output(self);
  while (redisReaderGetReply(self->reader, (void **)&self->reply) == REDIS_OK) {
    if (self->reply) return deliver(L, self);
    char bytes[READ_SIZE];
    size_t count = transport_read(&self->transport, bytes, sizeof bytes);
    if (count == 0 && !self->transport.problem && lua_toboolean(L, 2)) return 0;
    if (count == 0) return wait_or_fail(L, self, connection_receive);
    redisReaderFeed(self->reader, bytes, count);
  }
  if (self->reader->err == REDIS_ERR_OOM) return raise_out_of_memory(L);
  return fail(L, "it does not answer as Redis does", true);
}

static bool add_to_watch(const connection *self, const connection *added) {
  struct epoll_event event = {.events = EPOLLIN, .data.u32 = added != self};
  return epoll_ctl(self->watch, EPOLL_CTL_ADD, added->transport.socket, &event) == 0 ||
         errno == EEXIST;
}

/* (self, other) */
static int connection_watch(lua_State *L) {
  connection *self = check_open(L);
  if (self->watch < 0) {
    self->watch = epoll_create1(EPOLL_CLOEXEC);
    if (self->watch < 0 || !add_to_watch(self, self)) return fail(L, strerror(errno), false);
  }
  return add_to_watch(self, lua_touserdata(L, 2)) ? 1 : fail(L, strerror(errno), false);
}

static int shake_hands(lua_State *L) {
  connection *self = check_open(L);
  lua_settop(L, SELF);
  return transport_shake_hands(&self->transport) ? 1 : wait_or_fail(L, self, shake_hands);
}

/* (self, settings, host) */
static int connection_start_tls(lua_State *L) {
  transport *own = &check_open(L)->transport;
  bool is_added = transport_add_tls(own, tls_settings_at(L, 2), luaL_checkstring(L, 3));
  return is_added ? shake_hands(L) : raise_out_of_memory(L);
}

static int connected(lua_State *L) {
  transport *own = &check_open(L)->transport;
  return transport_check(own) ? 1 : fail_in_transport(L, own);
}

/* (self, address, port) */
static int connection_connect(lua_State *L) {
  connection *self = lua_touserdata(L, SELF);
  transport *own = &self->transport;
  self->reader = redisReaderCreate();
  if (!self->reader) return raise_out_of_memory(L);
  if (!transport_connect(own, luaL_checkstring(L, 2), luaL_checkstring(L, 3))) {
    return fail_in_transport(L, own);
  }
  lua_settop(L, SELF);
  return readiness_wait(L, WAIT_LABEL, own->socket, WEIR_WRITABLE, connected);
}

int connection_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"connect", connection_connect}, {"start_tls", connection_start_tls},
      {"send", connection_send},       {"receive", connection_receive},
      {"watch", connection_watch},     {"close", connection_close},
      {"__gc", connection_close},      {NULL, NULL},
  };
  connection *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (connection){.transport.socket = -1, .watch = -1};
  set_methods(L, methods);
  return 1;
}
