/* libcurl's multi interface on the libuv loop. It keeps the connections between transfers. */
#ifndef HTTP_SESSION_H
#define HTTP_SESSION_H

#include <curl/curl.h>
#include <stdbool.h>
#include <uv.h>

#include "polls.h"
#include "sockets.h"

/* One transfer, as the session sees it. */
typedef struct session_entry {
  CURL *easy;
  struct session_entry *next, *prev;
  bool active, paused, uses_tls;
  bool is_connected; /* it is past any look-up and handshake; the owner keeps this up to date */
  bool is_unwatched; /* there was no memory to watch its socket, so the session will end it */
  uint64_t idle_ms;  /* with no progress, after which it ends as timed out */
  uint64_t alive_ms; /* the loop's time at its last progress; the owner moves it on */
  /* Runs outside libcurl's callbacks, once the transfer has left the session. */
  void (*on_end)(struct session_entry *self, CURLcode result);
} session_entry;

enum { SPARE_HANDLES = 64 };

typedef struct session {
  polls polls; /* first, so that its callback can find the session */
  uv_loop_t *loop;
  CURLM *multi;
  uv_timer_t alarm; /* libcurl's */
  uv_timer_t watch; /* looks for idle transfers */
  uint64_t watched_ms;
  int open_timers;
  session_entry *first;
  bool may_have_idle; /* connections */
  unsigned shortages; /* times that a transfer has found too few descriptors */
  int pair[2];        /* descriptors that libcurl is about to open, or 0 */
  CURL *spares[SPARE_HANDLES];
  int spare_count;
  sockets tls_sockets;
} session;

/* A session with no connections yet. NULL if there is no memory. */
session *session_open(uv_loop_t *loop);

/* Closes the connections, and has the session freed. It must have no transfers. */
void session_close(session *self);

/* Closes the connections that are kept for reuse, and says whether there may have been any. While
 * transfers are under way it cannot, and has those close their own at their end instead. */
bool session_close_idle(session *self);

/* Before 8.17, libcurl opens a pair of sockets for each multi handle and each look-up, which it
 * neither shows nor closes on exec. Call this just before: they will get the lowest free numbers,
 * and the session marks those once libcurl has returned. */
void session_expect_pair(session *self);

/* A handle with no options set, or NULL if there is no memory. Making one is slow, so it is a
 * spare one if possible. */
CURL *session_borrow(session *self);

/* Takes back a handle that is in no transfer, to keep as a spare or to free. */
void session_return(session *self, CURL *easy);

/* Starts the transfer. False if there is no memory. */
bool session_add(session *self, session_entry *added);

/* Ends the transfer without `on_end`, and closes a connection that it leaves half used. */
void session_remove(session *self, session_entry *removed);

#endif
