/* Runs librdkafka's mock cluster on loopback until stdin ends, and prints its address. A topic is
 * made with four partitions when it is first used. It obeys these lines, and answers "ok":
 *   down, up    take the broker away, and bring it back
 *   refuse N    answer the next send with Kafka's error code N; repeat it for the sends after that
 *   stall       make "dead" a topic that takes no message
 *   odd         send a message to "events" that has a repeated header and a null one
 *   headers     first print the headers of the first message in "dead", all on one line */
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BROKER = 1, PRODUCE_REQUEST = 0, TIMEOUT_MS = 60000 };

static rd_kafka_t *connect_to(rd_kafka_mock_cluster_t *cluster, rd_kafka_type_t type) {
  rd_kafka_conf_t *conf = rd_kafka_conf_new();
  rd_kafka_conf_set(conf, "bootstrap.servers", rd_kafka_mock_cluster_bootstraps(cluster), NULL, 0);
  return rd_kafka_new(type, conf, NULL, 0);
}

/* The empty key leads its dead letter to partition 0. */
static void send_odd_headers(rd_kafka_t *producer) {
  rd_kafka_producev(producer, RD_KAFKA_V_TOPIC("events"), RD_KAFKA_V_KEY("", 0),
                    RD_KAFKA_V_HEADER("via", "a", 1), RD_KAFKA_V_HEADER("flag", NULL, 0),
                    RD_KAFKA_V_HEADER("via", "b", 1), RD_KAFKA_V_HEADER("weir-error", "old", 3),
                    RD_KAFKA_V_END);
  rd_kafka_flush(producer, TIMEOUT_MS);
  rd_kafka_destroy(producer);
}

static void print_dead_headers(rd_kafka_t *consumer) {
  rd_kafka_topic_t *topic = rd_kafka_topic_new(consumer, "dead", NULL);
  rd_kafka_consume_start(topic, 0, RD_KAFKA_OFFSET_BEGINNING);
  rd_kafka_message_t *message = rd_kafka_consume(topic, 0, TIMEOUT_MS);
  rd_kafka_headers_t *headers = NULL;
  if (message) rd_kafka_message_headers(message, &headers);
  const char *name = NULL;
  const void *value = NULL;
  size_t length = 0;
  for (size_t i = 0; headers && !rd_kafka_header_get_all(headers, i, &name, &value, &length); i++) {
    printf("%s=%s ", name, value ? (const char *)value : "null");
  }
  puts("");
  if (message) rd_kafka_message_destroy(message);
  rd_kafka_consume_stop(topic, 0);
  rd_kafka_topic_destroy(topic);
  rd_kafka_destroy(consumer);
}

/* Sends to the topic "dead" then wait, since its one partition has no leader. */
static void stall_dead_letters(rd_kafka_mock_cluster_t *cluster) {
  rd_kafka_mock_topic_create(cluster, "dead", 1, 1);
  rd_kafka_mock_partition_set_leader(cluster, "dead", 0, -1);
}

static void obey(rd_kafka_mock_cluster_t *cluster, const char *line) {
  if (strcmp(line, "down\n") == 0) rd_kafka_mock_broker_set_down(cluster, BROKER);
  if (strcmp(line, "up\n") == 0) rd_kafka_mock_broker_set_up(cluster, BROKER);
  if (strcmp(line, "odd\n") == 0) send_odd_headers(connect_to(cluster, RD_KAFKA_PRODUCER));
  if (strcmp(line, "headers\n") == 0) print_dead_headers(connect_to(cluster, RD_KAFKA_CONSUMER));
  if (strcmp(line, "stall\n") == 0) stall_dead_letters(cluster);
  if (strncmp(line, "refuse ", 7) == 0) {
    rd_kafka_resp_err_t error = (rd_kafka_resp_err_t)strtol(line + 7, NULL, 10);
    rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 1, error);
  }
}

int main(void) {
  char line[512] = "cannot start the mock cluster";
  rd_kafka_conf_t *conf = rd_kafka_conf_new();
  rd_kafka_conf_set_log_cb(conf, NULL);
  rd_kafka_t *host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, line, sizeof line);
  rd_kafka_mock_cluster_t *cluster = host ? rd_kafka_mock_cluster_new(host, 1) : NULL;
  if (!cluster) {
    fprintf(stderr, "%s\n", line);
    return 1;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts(rd_kafka_mock_cluster_bootstraps(cluster));
  while (fgets(line, sizeof line, stdin)) {
    obey(cluster, line);
    puts("ok");
  }
  rd_kafka_mock_cluster_destroy(cluster);
  rd_kafka_destroy(host);
  return 0;
}
