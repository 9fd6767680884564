/* One request and its response. It follows no redirect: that is policy, and in Lua. */
#ifndef HTTP_TRANSFER_H
#define HTTP_TRANSFER_H

#include <lauxlib.h>

#include "session.h"
#include "upload.h"
#include "weir.h"

/* Counted against the memory cap. */
typedef struct received {
  char *bytes;
  size_t length, capacity;
} received;

/* A userdata. */
typedef struct transfer {
  session_entry entry;
  session *session;
  lua_State *state;   /* the main one, for charges */
  weir_op *op;        /* while its task waits */
  weir_op *requester; /* until the request has arrived */
  struct curl_slist *headers;
  upload upload;
  bool is_idempotent, was_sent;

  bool streams;        /* the body is handed over as it comes, and a slow taker slows the server */
  size_t max_received; /* if not */
  received head, body;
  int head_lines;

  bool head_is_whole, ended;
  CURLcode result;
  unsigned shortages_before; /* the session's count at the start */
  const char *own_cause; /* the code of a failure that libcurl only sees as a refused callback */
  char message[CURL_ERROR_SIZE];
} transfer;

/* Sets the handle up from the table at `index`, which scripts/types/http_driver.lua describes.
 * False if a file cannot be sent, which `upload` then names. */
bool transfer_configure(lua_State *L, int index, transfer *self);

/* Starts the idle timeout afresh. */
static inline void transfer_note_progress(transfer *self) {
  self->entry.alive_ms = uv_now(self->session->loop);
}

/* Adds `transfer` to the driver's table, on top. */
void transfer_register(lua_State *L);

#endif
