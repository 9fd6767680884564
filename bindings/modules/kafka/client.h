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
  atomic_bool notified;
  _Atomic(weir_op *) waiter;
} client;

/* The client at index 1. Raises kind `closed` if it is closed. */
client *client_check(lua_State *L);

/* Ends the client's wait, or else its next one. Any thread may call it. */
void client_notify(client *self);

/* Pushes the error's text and name, or nothing if it is none. Returns how many that is. */
int push_kafka_error(lua_State *L, rd_kafka_resp_err_t error);

/* Accepts the instance's rebalance. It blocks. */
rd_kafka_resp_err_t instance_answer_rebalance(instance *self);

/* The methods that are not in driver.c. scripts/types/kafka_driver.lua has their arguments. One
 * that fails returns what push_kafka_error pushes. */

/* Returns the next event, or nothing. Never waits. */
int client_poll(lua_State *L);

/* Gives librdkafka a message, whose outcome comes as a "delivery" event. Never waits. */
int client_produce(lua_State *L);

/* Returns why nothing can be sent any more, or nothing. */
int client_fatal_error(lua_State *L);

/* Joins the consumer's group for these topics. It waits. */
int client_subscribe(lua_State *L);

/* Accepts the latest "assign" or "revoke" event. It waits. */
int client_answer_rebalance(lua_State *L);

/* Pauses or resumes one partition. It waits. */
int client_set_paused(lua_State *L);

/* Sets a partition's offset for the next commit. Never waits. */
int client_store_offset(lua_State *L);

/* Commits, leaves the group and destroys the instance. It waits, even in a cancelled task. */
int client_close(lua_State *L);

/* The finalizer: begins to close a client that is still open, and does not wait. */
int client_collect(lua_State *L);

#endif
