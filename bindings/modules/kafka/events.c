/* Turns librdkafka's events into Lua values. The instance owns an event while it is being read,
 * since any push may raise. */
#include <string.h>

#include "client.h"

static void set_integer(lua_State *L, const char *field, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, field);
}

static void set_bytes(lua_State *L, const char *field, const void *bytes, size_t length) {
  if (!bytes) return;
  lua_pushlstring(L, bytes, length);
  lua_setfield(L, -2, field);
}

static void set_place(lua_State *L, const char *topic, int32_t partition) {
  lua_pushstring(L, topic);
  lua_setfield(L, -2, "topic");
  set_integer(L, "partition", partition);
}

/* Pushes them as a list, or nil if there are none. Returns the bytes in their names and values. */
static size_t push_headers(lua_State *L, const rd_kafka_message_t *message) {
  rd_kafka_headers_t *headers = NULL;
  if (rd_kafka_message_headers(message, &headers)) {
    lua_pushnil(L);
    return 0;
  }
  lua_newtable(L);
  const char *name = NULL;
  const void *value = NULL;
  size_t length = 0;
  size_t total = 0;
  for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &length); i++) {
    lua_pushstring(L, name);
    lua_rawseti(L, -2, 2 * (lua_Integer)i + 1);
    if (value) {
      lua_pushlstring(L, value, length);
    } else {
      lua_pushboolean(L, false);
    }
    lua_rawseti(L, -2, 2 * (lua_Integer)i + 2);
    total += strlen(name) + (value ? length : 0);
  }
  return total;
}

static int push_message(lua_State *L, const rd_kafka_message_t *message) {
  lua_pushliteral(L, "message");
  lua_createtable(L, 0, 7);
  set_place(L, rd_kafka_topic_name(message->rkt), message->partition);
  set_integer(L, "offset", message->offset);
  set_bytes(L, "key", message->key, message->key_len);
  set_bytes(L, "value", message->payload, message->len);
  int64_t time_ms = rd_kafka_message_timestamp(message, NULL);
  if (time_ms >= 0) {
    lua_pushnumber(L, (double)time_ms / 1000);
    lua_setfield(L, -2, "time");
  }
  size_t size = push_headers(L, message) + message->key_len + message->len;
  lua_pushinteger(L, (lua_Integer)size);
  return 4;
}

static int push_delivery(lua_State *L, const rd_kafka_message_t *message) {
  lua_pushliteral(L, "delivery");
  lua_pushinteger(L, (intptr_t)message->_private);
  lua_pushinteger(L, message->partition);
  lua_pushinteger(L, message->offset);
  return 4 + push_kafka_error(L, message->err);
}

static int push_rebalance(lua_State *L, const instance *self) {
  bool gains = rd_kafka_event_error(self->rebalance) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  const rd_kafka_topic_partition_list_t *list =
      rd_kafka_event_topic_partition_list(self->rebalance);
  lua_pushstring(L, gains ? "assign" : "revoke");
  lua_createtable(L, list->cnt, 0);
  for (int i = 0; i < list->cnt; i++) {
    lua_createtable(L, 0, 2);
    set_place(L, list->elems[i].topic, list->elems[i].partition);
    lua_rawseti(L, -2, i + 1);
  }
  lua_pushboolean(L, rd_kafka_assignment_lost(self->kafka));
  return 3;
}

static int push_error(lua_State *L, rd_kafka_event_t *event) {
  lua_pushliteral(L, "error");
  lua_pushstring(L, rd_kafka_event_error_string(event));
  lua_pushstring(L, rd_kafka_err2name(rd_kafka_event_error(event)));
  lua_pushboolean(L, rd_kafka_event_error_is_fatal(event) ||
                         rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__FATAL);
  return 4;
}

static int push_log(lua_State *L, rd_kafka_event_t *event) {
  const char *facility = NULL;
  const char *text = NULL;
  int level = 0;
  rd_kafka_event_log(event, &facility, &text, &level);
  lua_pushliteral(L, "log");
  lua_pushstring(L, text);
  lua_pushstring(L, facility);
  lua_pushinteger(L, level);
  return 4;
}

/* Returns how many values it has pushed: none for an event that is of no interest. */
static int push_event(lua_State *L, instance *self) {
  switch (rd_kafka_event_type(self->event)) {
    case RD_KAFKA_EVENT_FETCH: return push_message(L, rd_kafka_event_message_next(self->event));
    case RD_KAFKA_EVENT_ERROR: return push_error(L, self->event);
    case RD_KAFKA_EVENT_LOG: return push_log(L, self->event);
    case RD_KAFKA_EVENT_REBALANCE:
      rd_kafka_event_destroy(self->rebalance);
      self->rebalance = self->event;
      self->event = NULL;
      return push_rebalance(L, self);
    default: return 0;
  }
}

int client_poll(lua_State *L) {
  instance *self = client_check(L)->open;
  for (;;) {
    if (rd_kafka_event_type(self->event) == RD_KAFKA_EVENT_DR) { /* it tells of many messages */
      const rd_kafka_message_t *delivered = rd_kafka_event_message_next(self->event);
      if (delivered) return push_delivery(L, delivered);
    }
    rd_kafka_event_destroy(self->event);
    self->event = rd_kafka_queue_poll(self->events, 0);
    if (!self->event) return 0;
    int count = push_event(L, self);
    if (count > 0) return count;
  }
}
