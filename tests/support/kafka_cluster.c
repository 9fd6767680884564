/* Runs librdkafka's mock cluster on loopback until stdin ends, and prints its address. A topic is
 * made with four partitions when it is first used. It obeys these lines, and answers "ok":
 *   down, up    take the broker away, and bring it back
 *   deny        refuse the next send for lack of authorization */
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <string.h>

enum { BROKER = 1, PRODUCE_REQUEST = 0 };

static void obey(rd_kafka_mock_cluster_t *cluster, const char *line) {
  if (strcmp(line, "down\n") == 0) rd_kafka_mock_broker_set_down(cluster, BROKER);
  if (strcmp(line, "up\n") == 0) rd_kafka_mock_broker_set_up(cluster, BROKER);
  if (strcmp(line, "deny\n") == 0) {
    rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 1,
                                      RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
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
