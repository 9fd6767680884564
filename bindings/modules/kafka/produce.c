/* Hands a message to librdkafka, which copies it. */
#include <lauxlib.h>

#include "client.h"

/* The list has been checked, so nothing here can raise. */
static rd_kafka_headers_t *read_headers(lua_State *L, int list) {
  rd_kafka_headers_t *headers = rd_kafka_headers_new(0);
  for (lua_Integer i = 1; i < (lua_Integer)lua_rawlen(L, list); i += 2, lua_pop(L, 2)) {
    lua_rawgeti(L, list, i);
    lua_rawgeti(L, list, i + 1);
    size_t name_length = 0;
    size_t length = 0;
    const char *name = lua_tolstring(L, -2, &name_length);
    const char *value = lua_tolstring(L, -1, &length);
    rd_kafka_header_add(headers, name, (ssize_t)name_length, value, (ssize_t)length);
  }
  return headers;
}

int client_produce(lua_State *L) {
  enum { TAG = 2, TOPIC, VALUE, KEY, HEADERS, PARTITION };
  rd_kafka_t *kafka = client_check(L)->open->kafka;
  size_t length = 0;
  size_t key_length = 0;
  void *tag = (void *)(intptr_t)lua_tointeger(L, TAG); // NOLINT(performance-no-int-to-ptr)
  const char *topic = lua_tostring(L, TOPIC);
  const char *value = lua_tolstring(L, VALUE, &length);
  const char *key = lua_tolstring(L, KEY, &key_length);
  int32_t partition = (int32_t)luaL_optinteger(L, PARTITION, RD_KAFKA_PARTITION_UA);
  rd_kafka_headers_t *headers = lua_istable(L, HEADERS) ? read_headers(L, HEADERS) : NULL;
  const rd_kafka_vu_t fields[] = {
      {RD_KAFKA_VTYPE_TOPIC, {.cstr = topic}},
      {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}},
      {RD_KAFKA_VTYPE_VALUE, {.mem = {(void *)value, length}}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {(void *)key, key_length}}},
      {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}},
      {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
      {RD_KAFKA_VTYPE_OPAQUE, {.ptr = tag}},
  };
  rd_kafka_error_t *refusal = rd_kafka_produceva(kafka, fields, sizeof fields / sizeof *fields);
  if (!refusal) return 0;
  rd_kafka_resp_err_t error = rd_kafka_error_code(refusal);
  rd_kafka_error_destroy(refusal);
  if (headers) rd_kafka_headers_destroy(headers);
  return push_kafka_error(L, error);
}

int client_fatal_error(lua_State *L) {
  client *self = lua_touserdata(L, 1);
  if (!self->open) return 0;
  rd_kafka_resp_err_t error =
      rd_kafka_fatal_error(self->open->kafka, self->problem, sizeof self->problem);
  if (!error) return 0;
  lua_pushstring(L, self->problem);
  lua_pushstring(L, rd_kafka_err2name(error));
  return 2;
}
