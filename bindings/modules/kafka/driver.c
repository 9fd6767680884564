/* Kafka clients on librdkafka: making one, and waiting for its events.
 * scripts/types/kafka_driver.lua describes what it offers. */
#include <stdio.h>
#include <stdlib.h>

#include "../common/object.h"
#include "client.h"

client *client_check(lua_State *L) {
  client *self = lua_touserdata(L, 1);
  if (!self->open) {
    weir_push_error(L, "closed", "the Kafka client is closed");
    lua_error(L);
  }
  return self;
}

int push_kafka_error(lua_State *L, rd_kafka_resp_err_t error) {
  if (!error) return 0;
  lua_pushstring(L, rd_kafka_err2str(error));
  lua_pushstring(L, rd_kafka_err2name(error));
  return 2;
}

static void end_wait(void *data) {
  client *self = data;
  weir_op *waiter = atomic_exchange(&self->waiter, NULL);
  if (waiter) weir_op_finish(waiter);
}

void client_notify(client *self) {
  self->notified = true;
  end_wait(self);
}

static int notify(lua_State *L) {
  client_notify(lua_touserdata(L, 1));
  return 0;
}

static int waited(lua_State *L) {
  client *self = lua_touserdata(L, 1);
  self->notified = false;
  return 0;
}

static int wait_for_notice(lua_State *L) {
  client *self = client_check(L);
  weir_op *op = weir_op_prepare(L);
  self->waiter = op;
  if (self->notified) end_wait(self);
  return weir_op_wait(L, op, "Kafka", end_wait, self, waited);
}

/* (name, value) */
static int set_property(lua_State *L) {
  client *self = lua_touserdata(L, 1);
  rd_kafka_conf_res_t result =
      rd_kafka_conf_set(self->conf, luaL_checkstring(L, 2), luaL_checkstring(L, 3), self->problem,
                        sizeof self->problem);
  if (result == RD_KAFKA_CONF_OK) return 0;
  lua_pushstring(L, self->problem);
  return 1;
}

/* librdkafka calls it from any thread, when the queue stops being empty. */
static void on_event(rd_kafka_t *kafka, void *data) {
  (void)kafka;
  client_notify(data);
}

/* Creating an instance reads certificates and waits for its threads, so this runs on the pool. */
static void create(void *data) {
  client *self = data;
  instance *made = calloc(1, sizeof *made);
  snprintf(self->problem, sizeof self->problem, "not enough memory");
  if (!made ||
      !(made->kafka = rd_kafka_new(self->type, self->conf, self->problem, sizeof self->problem))) {
    free(made);
    return;
  }
  self->conf = NULL;
  bool consumes = self->type == RD_KAFKA_CONSUMER;
  if (consumes) rd_kafka_poll_set_consumer(made->kafka);
  made->events = (consumes ? rd_kafka_queue_get_consumer : rd_kafka_queue_get_main)(made->kafka);
  rd_kafka_set_log_queue(made->kafka, NULL);
  rd_kafka_queue_cb_event_enable(made->events, on_event, self);
  self->notified = true; /* for what came before the callback was there */
  self->open = made;
}

static int created(lua_State *L) {
  const client *self = lua_touserdata(L, 1);
  if (self->open) return 0;
  lua_pushstring(L, self->problem);
  return 1;
}

static int start(lua_State *L) {
  client *self = lua_touserdata(L, 1);
  int own_events = self->type == RD_KAFKA_CONSUMER ? RD_KAFKA_EVENT_REBALANCE : RD_KAFKA_EVENT_DR;
  rd_kafka_conf_set_events(self->conf, own_events | RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_LOG);
  rd_kafka_conf_set(self->conf, "log.queue", "true", NULL, 0);
  rd_kafka_conf_set_log_cb(self->conf, NULL); /* or it prints what is left when it closes */
  return weir_work(L, "a Kafka client to start", create, self, created);
}

/* (role) */
static int client_new(lua_State *L) {
  static const char *const roles[] = {"producer", "consumer", NULL};
  static const luaL_Reg methods[] = {
      {"set", set_property},
      {"start", start},
      {"wait", wait_for_notice},
      {"notify", notify},
      {"poll", client_poll},
      {"produce", client_produce},
      {"fatal_error", client_fatal_error},
      {"subscribe", client_subscribe},
      {"answer_rebalance", client_answer_rebalance},
      {"set_paused", client_set_paused},
      {"store_offset", client_store_offset},
      {"close", client_close},
      {"__gc", client_collect},
      {NULL, NULL},
  };
  bool consumes = luaL_checkoption(L, 1, NULL, roles) == 1;
  client *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (client){.type = consumes ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER};
  set_methods(L, methods);
  self->conf = rd_kafka_conf_new();
  return 1;
}

WEIR_API int luaopen_weir_driver_kafka(lua_State *L) {
  static const luaL_Reg functions[] = {{"new", client_new}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
