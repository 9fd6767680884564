/* Ends a client. With a broker or a name server away, librdkafka can take a minute over that and
 * cannot be interrupted. So it gets a thread, which is left to itself after a while. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "client.h"

enum { DESTROY_TIMEOUT_SECONDS = 5 };

static void let_go(instance *self) {
  if (--self->closing.owners == 0) free(self);
}

static rd_kafka_resp_err_t commit(const instance *self) {
  rd_kafka_resp_err_t error = rd_kafka_commit(self->kafka, NULL, false);
  return error == RD_KAFKA_RESP_ERR__NO_OFFSET ? RD_KAFKA_RESP_ERR_NO_ERROR : error;
}

static void *destroy(void *data) {
  instance *self = data;
  if (rd_kafka_type(self->kafka) == RD_KAFKA_CONSUMER) {
    self->closing.commit_error = commit(self);
    if (self->rebalance) instance_answer_rebalance(self); /* leaving would wait for that */
    rd_kafka_consumer_close(self->kafka);
  }
  rd_kafka_event_destroy(self->event);
  rd_kafka_queue_destroy(self->events);
  rd_kafka_destroy(self->kafka);
  let_go(self);
  return NULL;
}

static void destroy_with_timeout(uv_work_t *request) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += DESTROY_TIMEOUT_SECONDS;
  pthread_t thread;
  if (pthread_create(&thread, NULL, destroy, request->data) != 0) {
    destroy(request->data);
  } else if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
    pthread_detach(thread);
  }
}

static void on_destroyed(uv_work_t *request, int status) {
  (void)status;
  instance *self = request->data;
  if (self->closing.op) {
    self->closing.waiter->error = self->closing.commit_error;
    weir_op_finish(self->closing.op);
  }
  let_go(self);
}

static void begin_closing(lua_State *L, client *self, weir_op *op) {
  instance *taken = self->open;
  self->open = NULL;
  rd_kafka_queue_cb_event_enable(taken->events, NULL, NULL);
  client_notify(self);
  taken->closing = (closing){.request.data = taken,
                             .commit_error = RD_KAFKA_RESP_ERR__TIMED_OUT,
                             .owners = 2,
                             .op = op,
                             .waiter = self};
  uv_queue_work(weir_uv_loop(L), &taken->closing.request, destroy_with_timeout, on_destroyed);
}

static int closed(lua_State *L) {
  const client *self = lua_touserdata(L, 1);
  return self->type == RD_KAFKA_CONSUMER ? push_kafka_error(L, self->error) : 0;
}

int client_close(lua_State *L) {
  client *self = lua_touserdata(L, 1);
  if (!self->open) return 0;
  weir_op *op = weir_op_prepare_cleanup(L);
  begin_closing(L, self, op);
  return op ? weir_op_wait(L, op, "a Kafka client to close", NULL, NULL, closed) : 0;
}

int client_collect(lua_State *L) {
  client *self = lua_touserdata(L, 1);
  if (self->conf) rd_kafka_conf_destroy(self->conf);
  if (self->listed) rd_kafka_topic_partition_list_destroy(self->listed);
  self->conf = NULL;
  self->listed = NULL;
  if (self->open) begin_closing(L, self, NULL);
  return 0;
}
