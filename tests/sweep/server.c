#include "server.h"

#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

static const char RESPONSE[] =
    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 3\r\nX: a\r\nX: b\r\n\r\n[1]";

static int listener;

/* It reads on until the client hangs up: to close with bytes unread would reset the connection. */
static void *serve(void *unused) {
  for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
    char request[1024];
    if (read(client, request, sizeof request) <= 0) continue;
    send(client, RESPONSE, sizeof RESPONSE - 1, MSG_NOSIGNAL);
    while (read(client, request, sizeof request) > 0) continue;
  }
  return unused;
}

int server_start(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  pthread_t thread;
  listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
      listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
      pthread_create(&thread, NULL, serve, NULL) != 0) {
    return 0;
  }
  return ntohs(address.sin_port);
}
