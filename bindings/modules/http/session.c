#include "session.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { WATCH_MS = 100, KEPT_CONNECTIONS = 256 };

static void close_pair_on_exec(session *self) {
  for (int i = 0; i < 2; i++) {
    if (self->pair[i] > STDERR_FILENO) fcntl(self->pair[i], F_SETFD, FD_CLOEXEC);
    self->pair[i] = 0;
  }
}

void session_expect_pair(session *self) {
  close_pair_on_exec(self);
  for (int i = 0; i < 2; i++) self->pair[i] = fcntl(uv_backend_fd(self->loop), F_DUPFD_CLOEXEC, 0);
  for (int i = 0; i < 2; i++) {
    if (self->pair[i] >= 0) close(self->pair[i]);
  }
}

/* The transfer that uses `easy`, or NULL for a handle of libcurl's own. */
static session_entry *entry_of(CURL *easy) {
  char *found = NULL;
  curl_easy_getinfo(easy, CURLINFO_PRIVATE, &found);
  return (session_entry *)(void *)found;
}

static void end(session *self, session_entry *ended, CURLcode result) {
  session_remove(self, ended);
  ended->on_end(ended, result);
}

static void drive(session *self, curl_socket_t socket, int events) {
  int count = 0;
  curl_multi_socket_action(self->multi, socket, events, &count);
  close_pair_on_exec(self);
  for (const CURLMsg *message; (message = curl_multi_info_read(self->multi, &count));) {
    end(self, entry_of(message->easy_handle), message->data.result);
  }
}

static void on_ready(polls *watched, int socket, int events) {
  int ready =
      (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
  drive((session *)watched, socket, ready);
}

/* A socket that cannot be watched only marks its transfer, since -1 would end all transfers. */
static int on_socket(CURL *easy, curl_socket_t socket, int wanted, void *data, void *unused) {
  (void)unused;
  session *self = data;
  if (wanted == CURL_POLL_REMOVE) {
    polls_unwatch(&self->polls, socket);
    return 0;
  }
  session_entry *user = entry_of(easy);
  if (user && user->uses_tls && !polls_is_watched(&self->polls, socket)) {
    sockets_note(&self->tls_sockets, socket);
  }
  int events =
      (wanted & CURL_POLL_IN ? UV_READABLE : 0) | (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0);
  bool is_watched = polls_watch(&self->polls, socket, events, user && user->is_connected);
  if (user && !is_watched) user->is_unwatched = true;
  return 0;
}

/* libcurl calls this for every connection, but not for all the sockets that it uses to connect. */
static int on_close_socket(void *data, curl_socket_t socket) {
  polls_forget(&((session *)data)->polls, socket);
  return close(socket);
}

static void on_alarm(uv_timer_t *alarm) { drive(alarm->data, CURL_SOCKET_TIMEOUT, 0); }

static int on_timeout_change(CURLM *multi, long timeout_ms, void *data) {
  (void)multi;
  session *self = data;
  if (timeout_ms < 0) return uv_timer_stop(&self->alarm);
  uv_timer_start(&self->alarm, on_alarm, (uint64_t)timeout_ms, 0);
  return 0;
}

static void on_watch(uv_timer_t *watch) {
  session *self = watch->data;
  uint64_t now_ms = uv_now(watch->loop);
  bool was_held_up = now_ms - self->watched_ms > 3 * WATCH_MS; /* then data may be lying unread */
  self->watched_ms = now_ms;
  if (!self->first) uv_timer_stop(watch);
  for (session_entry *each = self->first, *next; each && !was_held_up; each = next) {
    next = each->next;
    if (each->is_unwatched) {
      end(self, each, CURLE_OUT_OF_MEMORY);
    } else if (!each->paused && now_ms - each->alive_ms > each->idle_ms) {
      end(self, each, CURLE_OPERATION_TIMEDOUT);
    }
  }
}

static CURLM *new_multi(session *self) {
  session_expect_pair(self);
  CURLM *multi = curl_multi_init();
  close_pair_on_exec(self);
  if (!multi) return NULL;
  curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, self);
  curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timeout_change);
  curl_multi_setopt(multi, CURLMOPT_TIMERDATA, self);
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
  return multi;
}

session *session_open(uv_loop_t *loop) {
  session *self = calloc(1, sizeof *self);
  if (self) self->loop = loop;
  if (self) self->polls = (polls){.loop = loop, .on_ready = on_ready};
  if (!self || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
      !(self->multi = new_multi(self))) {
    free(self);
    return NULL;
  }
  uv_timer_init(loop, &self->alarm);
  uv_timer_init(loop, &self->watch);
  self->alarm.data = self->watch.data = self;
  self->open_timers = 2;
  return self;
}

static void on_timer_closed(uv_handle_t *timer) {
  session *self = timer->data;
  if (--self->open_timers == 0) free(self);
}

void session_close(session *self) {
  while (self->spare_count > 0) curl_easy_cleanup(self->spares[--self->spare_count]);
  curl_multi_cleanup(self->multi);
  polls_close(&self->polls);
  uv_close((uv_handle_t *)&self->alarm, on_timer_closed);
  uv_close((uv_handle_t *)&self->watch, on_timer_closed);
}

/* libcurl closes kept connections only with the multi handle that has them. */
bool session_close_idle(session *self) {
  for (session_entry *each = self->first; each; each = each->next) {
    curl_easy_setopt(each->easy, CURLOPT_FORBID_REUSE, 1L);
  }
  CURLM *fresh = !self->first && self->may_have_idle ? new_multi(self) : NULL;
  if (!fresh) return false;
  curl_multi_cleanup(self->multi);
  self->multi = fresh;
  self->may_have_idle = false;
  return true;
}

CURL *session_borrow(session *self) {
  return self->spare_count > 0 ? self->spares[--self->spare_count] : curl_easy_init();
}

void session_return(session *self, CURL *easy) {
  if (self->spare_count == SPARE_HANDLES) {
    curl_easy_cleanup(easy);
  } else {
    curl_easy_setopt(easy, CURLOPT_COOKIEFILE, NULL); /* a reset leaves cookies alone */
    curl_easy_setopt(easy, CURLOPT_SHARE, NULL);
    curl_easy_reset(easy);
    self->spares[self->spare_count++] = easy;
  }
}

bool session_add(session *self, session_entry *added) {
  curl_easy_setopt(added->easy, CURLOPT_PRIVATE, added);
  curl_easy_setopt(added->easy, CURLOPT_CLOSESOCKETFUNCTION, on_close_socket);
  curl_easy_setopt(added->easy, CURLOPT_CLOSESOCKETDATA, self);
  if (curl_multi_add_handle(self->multi, added->easy) != CURLM_OK) return false;
  uv_update_time(self->loop);
  added->alive_ms = uv_now(self->loop);
  added->active = true;
  added->is_unwatched = false;
  added->prev = NULL;
  added->next = self->first;
  if (added->next) added->next->prev = added;
  self->first = added;
  if (!uv_is_active((uv_handle_t *)&self->watch)) {
    self->watched_ms = added->alive_ms;
    uv_timer_start(&self->watch, on_watch, WATCH_MS, WATCH_MS);
  }
  return true;
}

void session_remove(session *self, session_entry *removed) {
  if (!removed->active) return;
  removed->active = false;
  long sent = 0;
  curl_easy_getinfo(removed->easy, CURLINFO_REQUEST_SIZE, &sent);
  if (sent > 0) self->may_have_idle = true;
  *(removed->prev ? &removed->prev->next : &self->first) = removed->next;
  if (removed->next) removed->next->prev = removed->prev;
  curl_multi_remove_handle(self->multi, removed->easy);
}
