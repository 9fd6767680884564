/* One librdkafka instance as a userdata, whose methods have it at index 1. Whatever librdkafka has
 * to say comes through one queue of events. Whatever may block runs on the thread pool. */
#ifndef KAFKA_CLIENT_H
#define KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>
#include <stdatomic.h>
#include <uv.h>

#include "weir.h"

typedef struct closing {
  uv_work_t request;
  _Atomic(rd_kafka_resp_err_t) commit_error;
  atomic_int owners; /* of the instance: the request, and the thread that destroys it */
  weir_op *op;       /* NULL if nobody waits, and then the client may be gone */
  struct client *waiter;
} closing;

/* Apart from the userdata, since its destruction may outlast that. */
typedef struct instance {
  rd_kafka_t *kafka;
  rd_kafka_queue_t *events;
  rd_kafka_event_t *event;     /* the one being read */
  rd_kafka_event_t *rebalance; /* not yet answered */
  closing closing;
} instance;

typedef struct client {
  instance *open; /* NULL before it has started, and once closed */
  rd_kafka_type_t type;
  rd_kafka_conf_t *conf;                   /* until it has started */
  rd_kafka_topic_partition_list_t *listed; /* the argument of the latest call that took a list */
  rd_kafka_resp_err_t error;               /* of the latest work on the pool */
  char problem[512];                       /* why it did not start, or has stopped for good */
  atomic_bool rung;
  _Atomic(weir_op *) waiter;
} client;

/* Raises if it is closed. */
client *client_check(lua_State *L);

/* Any thread may end the client's wait, or else its next one. */
void client_ring(client *self);

/* Pushes the error's text and name, or nothing if it is none. Returns how many that is. */
int push_kafka_error(lua_State *L, rd_kafka_resp_err_t error);

/* Accepts the instance's rebalance. It blocks. */
rd_kafka_resp_err_t instance_answer_rebalance(instance *self);

/* The methods that are not in driver.c. */
int client_poll(lua_State *L);
int client_produce(lua_State *L);
int client_fatal_error(lua_State *L);
int client_subscribe(lua_State *L);
int client_answer_rebalance(lua_State *L);
int client_set_paused(lua_State *L);
int client_store_offset(lua_State *L);
int client_close(lua_State *L);
int client_collect(lua_State *L);

#endif
