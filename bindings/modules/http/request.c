/* What a transfer sends. */
#include <string.h>

#include "../common/out_of_memory.h"
#include "cookie_jar.h"
#include "fields.h"
#include "transfer.h"

/* While paused, libcurl would buffer tens of megabytes of HTTP/2. And servers renew a connection of
 * HTTP/2 by refusing the requests that are on their way, which libcurl does not tell apart from
 * requests whose answer is lost. */
static bool needs_http_1(const transfer *self) { return self->streams || !self->is_idempotent; }

static bool has_new_connection(const transfer *self) {
  long made = 0;
  curl_easy_getinfo(self->entry.easy, CURLINFO_NUM_CONNECTS, &made);
  return made > 0;
}

static bool has_stale_connection(const transfer *self, int local_port) {
  return self->entry.uses_tls && !has_new_connection(self) &&
         sockets_is_closed(&self->session->tls_sockets, local_port, needs_http_1(self));
}

/* libcurl calls this before each sending. If a kept connection dies before an answer, it would send
 * any request again, though the server may have carried it out. */
static int on_send(void *data, char *peer, char *local, int peer_port, int local_port) {
  (void)peer;
  (void)local;
  (void)peer_port;
  transfer *self = data;
  if (self->was_sent && !self->is_idempotent) {
    self->own_cause = "unanswered";
    return CURL_PREREQFUNC_ABORT;
  }
  if (has_stale_connection(self, local_port)) {
    curl_easy_setopt(self->entry.easy, CURLOPT_FORBID_REUSE, 1L);
    self->own_cause = "stale";
    return CURL_PREREQFUNC_ABORT;
  }
  if (self->requester)
    weir_note_request(self->requester,
                      has_new_connection(self) ? WEIR_STAGE_SENT_FIRST : WEIR_STAGE_SENT);
  self->was_sent = self->entry.is_connected = true;
  return CURL_PREREQFUNC_OK;
}

static void add_header_line(lua_State *L, transfer *self, const char *line) {
  struct curl_slist *longer = curl_slist_append(self->headers, line);
  if (!longer) raise_out_of_memory(L);
  self->headers = longer;
}

/* To libcurl, "name;" is an empty header. It joins the cookie header with the jar's cookies. */
static void add_header(lua_State *L, transfer *self, const char *name, const char *value) {
  if (strcmp(name, "cookie") == 0) {
    curl_easy_setopt(self->entry.easy, CURLOPT_COOKIE, value);
    return;
  }
  bool is_blank = value[strspn(value, " \t\v\f")] == '\0';
  add_header_line(L, self, lua_pushfstring(L, is_blank ? "%s;" : "%s: %s", name, value));
  lua_pop(L, 1);
}

static void set_headers(lua_State *L, int table, transfer *self) {
  bool has_body = flag_field(L, table, "body");
  lua_getfield(L, table, "headers");
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    add_header(L, self, lua_tostring(L, -2), lua_tostring(L, -1));
  }
  /* "name:" leaves out a header that libcurl would add. */
  if (has_body && !flag_field(L, -1, "content-type")) add_header_line(L, self, "content-type:");
  if (has_body && !flag_field(L, -1, "expect")) add_header_line(L, self, "expect:");
  lua_pop(L, 1);
  curl_easy_setopt(self->entry.easy, CURLOPT_HTTPHEADER, self->headers);
}

bool transfer_configure(lua_State *L, int index, transfer *self) {
  CURL *easy = self->entry.easy;
  const char *method = text_field(L, index, "method", NULL);
  const char *url = text_field(L, index, "url", NULL);
  const char *ca_file = text_field(L, index, "ca_file", NULL);
  self->entry.uses_tls = strncmp(url, "https:", strlen("https:")) == 0;
  self->streams = flag_field(L, index, "streams");
  self->is_idempotent = flag_field(L, index, "is_idempotent");
  self->max_received = (size_t)number_field(L, index, "max_received", (double)(SIZE_MAX / 4));
  self->entry.idle_ms = (uint64_t)(number_field(L, index, "idle_timeout", 1e9) * 1e3);
  set_headers(L, index, self);
  if (lua_getfield(L, index, "cookie_jar") == LUA_TUSERDATA) cookie_jar_attach(L, -1, easy);
  lua_pop(L, 1);
  curl_easy_setopt(easy, CURLOPT_URL, url);
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(easy, CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0));
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                   (long)(number_field(L, index, "connect_timeout", 2e6) * 1e3) + 1);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, self->message);
  curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_send);
  curl_easy_setopt(easy, CURLOPT_PREREQDATA, self);
#if LIBCURL_VERSION_NUM >= 0x075700
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT,
                   1L); /* or giving up during a look-up blocks the loop */
#endif
  if (ca_file) curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
  if (needs_http_1(self)) curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
  return upload_open(L, index, self);
}
