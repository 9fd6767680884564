/* A consumer's calls to its group. Most wait for an answer from librdkafka's own thread, and
 * so run on the pool. */
#include <string.h>

#include "client.h"

static rd_kafka_topic_partition_list_t *begin_list(client *self) {
  if (self->listed) rd_kafka_topic_partition_list_destroy(self->listed);
  return self->listed = rd_kafka_topic_partition_list_new(1);
}

static int worked(lua_State *L) { return push_kafka_error(L, client_check(L)->error); }

static void subscribe(void *data) {
  client *self = data;
  self->error = rd_kafka_subscribe(self->open->kafka, self->listed);
}

/* (topics) */
int client_subscribe(lua_State *L) {
  client *self = client_check(L);
  rd_kafka_topic_partition_list_t *topics = begin_list(self);
  for (int i = 1; lua_rawgeti(L, 2, i) == LUA_TSTRING; i++, lua_pop(L, 1)) {
    rd_kafka_topic_partition_list_add(topics, lua_tostring(L, -1), RD_KAFKA_PARTITION_UA);
  }
  return weir_work(L, "Kafka", subscribe, self, worked);
}

rd_kafka_resp_err_t instance_answer_rebalance(instance *self) {
  bool gains = rd_kafka_event_error(self->rebalance) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  const rd_kafka_topic_partition_list_t *list =
      rd_kafka_event_topic_partition_list(self->rebalance);
  const char *protocol = rd_kafka_rebalance_protocol(self->kafka);
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  if (protocol && strcmp(protocol, "COOPERATIVE") == 0) {
    rd_kafka_error_t *refusal =
        (gains ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(self->kafka, list);
    error = rd_kafka_error_code(refusal);
    rd_kafka_error_destroy(refusal);
  } else {
    error = rd_kafka_assign(self->kafka, gains ? list : NULL);
  }
  rd_kafka_event_destroy(self->rebalance);
  self->rebalance = NULL;
  return error;
}

static void answer_rebalance(void *data) {
  client *self = data;
  self->error = instance_answer_rebalance(self->open);
}

int client_answer_rebalance(lua_State *L) {
  return weir_work(L, "Kafka", answer_rebalance, client_check(L), worked);
}

static void pause_listed(void *data) {
  client *self = data;
  self->error = rd_kafka_pause_partitions(self->open->kafka, self->listed);
}

static void resume_listed(void *data) {
  client *self = data;
  self->error = rd_kafka_resume_partitions(self->open->kafka, self->listed);
}

/* (topic, partition, paused) */
int client_set_paused(lua_State *L) {
  client *self = client_check(L);
  rd_kafka_topic_partition_list_add(begin_list(self), lua_tostring(L, 2),
                                    (int32_t)lua_tointeger(L, 3));
  return weir_work(L, "Kafka", lua_toboolean(L, 4) ? pause_listed : resume_listed, self, worked);
}

/* (topic, partition, offset). It has a list of its own, since the pool may be using the client's.
 * It fails only for a partition that has been taken away, and then there is nothing to commit. */
int client_store_offset(lua_State *L) {
  rd_kafka_t *kafka = client_check(L)->open->kafka;
  rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(list, lua_tostring(L, 2), (int32_t)lua_tointeger(L, 3))
      ->offset = lua_tointeger(L, 4);
  rd_kafka_offsets_store(kafka, list);
  rd_kafka_topic_partition_list_destroy(list);
  return 0;
}
