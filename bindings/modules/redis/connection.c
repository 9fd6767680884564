#include "connection.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "../common/readiness.h"

enum { SELF = 1 };

int connection_fail(lua_State *L, const char *why) {
  lua_pushnil(L);
  lua_pushstring(L, why);
  return 2;
}

static connection *check_open(lua_State *L) {
  connection *self = lua_touserdata(L, SELF);
  luaL_argcheck(L, self->context, SELF, "closed connection");
  return self;
}

static void drop_reply(connection *self) {
  if (self->reply) freeReplyObject(self->reply);
  self->reply = NULL;
}

static int connection_close(lua_State *L) {
  connection *self = lua_touserdata(L, SELF);
  drop_reply(self);
  if (self->context) redisFree(self->context);
  self->context = NULL;
  return 0;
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
  if (redisAppendCommandArgv(self->context, (int)count, words, lengths) != REDIS_OK) {
    return raise_out_of_memory(L);
  }
  return 0;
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

/* Writes all that has been sent, and reads one reply. */
static int connection_receive(lua_State *L) {
  connection *self = check_open(L);
  redisContext *context = self->context;
  int written = 0;
  drop_reply(self);
  if (redisBufferWrite(context, &written) != REDIS_OK) return connection_fail(L, context->errstr);
  if (!written)
    return readiness_wait(L, WAIT_LABEL, context->fd, WEIR_WRITABLE, connection_receive);
  for (;;) {
    if (redisGetReplyFromReader(context, (void **)&self->reply) != REDIS_OK) break;
    if (self->reply) return deliver(L, self);
    size_t known = context->reader->len;
    if (redisBufferRead(context) != REDIS_OK) break;
    if (context->reader->len == known)
      return readiness_wait(L, WAIT_LABEL, context->fd, WEIR_READABLE, connection_receive);
  }
  bool is_foreign = context->err == REDIS_ERR_PROTOCOL;
  connection_fail(L, is_foreign ? "it does not answer as Redis does" : context->errstr);
  lua_pushboolean(L, is_foreign);
  return 3;
}

static int connected(lua_State *L) {
  const connection *self = lua_touserdata(L, -1);
  int error = 0;
  getsockopt(self->context->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
  return error ? connection_fail(L, strerror(error)) : 1;
}

/* (self, address, port) */
static int connection_connect(lua_State *L) {
  connection *self = lua_touserdata(L, SELF);
  self->context = redisConnectNonBlock(luaL_checkstring(L, 2), (int)luaL_checkinteger(L, 3));
  if (!self->context) return raise_out_of_memory(L);
  if (self->context->err) return connection_fail(L, self->context->errstr);
  fcntl(self->context->fd, F_SETFD, FD_CLOEXEC);
  redisEnableKeepAlive(self->context);
  lua_settop(L, SELF);
  return readiness_wait(L, WAIT_LABEL, self->context->fd, WEIR_WRITABLE, connected);
}

int connection_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"connect", connection_connect}, {"send", connection_send},  {"receive", connection_receive},
      {"close", connection_close},     {"__gc", connection_close}, {NULL, NULL},
  };
  *(connection *)lua_newuserdatauv(L, sizeof(connection), 0) = (connection){0};
  set_methods(L, methods);
  return 1;
}
