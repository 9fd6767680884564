/* What a transfer sends. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../common/out_of_memory.h"
#include "transfer.h"

/* The table keeps it alive. */
static const char *text_field(lua_State *L, int table, const char *name, size_t *length) {
  lua_getfield(L, table, name);
  const char *text = lua_tolstring(L, -1, length);
  lua_pop(L, 1);
  return text;
}

static double number_field(lua_State *L, int table, const char *name, double most) {
  lua_getfield(L, table, name);
  double number = lua_tonumber(L, -1);
  lua_pop(L, 1);
  return number < most ? number : most;
}

static size_t on_upload(char *buffer, size_t size, size_t count, void *data) {
  transfer *self = data;
  transfer_note_progress(self);
  ssize_t length = read(self->upload, buffer, size * count);
  return length < 0 ? CURL_READFUNC_ABORT : (size_t)length;
}

static int on_rewind(void *data, curl_off_t offset, int origin) {
  return lseek(((transfer *)data)->upload, offset, origin) < 0 ? CURL_SEEKFUNC_FAIL
                                                               : CURL_SEEKFUNC_OK;
}

/* A long string goes out with no other callback to tell that it moves. */
static int on_progress(void *data, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
  (void)to_get;
  (void)got;
  (void)to_send;
  transfer *self = data;
  if (sent != self->sent) transfer_note_progress(self);
  self->sent = sent;
  return 0;
}

static int send_file(transfer *self, const char *path) {
  CURL *easy = self->errand.easy;
  struct stat status;
  self->upload = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (self->upload < 0 || fstat(self->upload, &status) != 0) return errno;
  if (!S_ISREG(status.st_mode)) return S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
  curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)status.st_size);
  curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
  curl_easy_setopt(easy, CURLOPT_READDATA, self);
  curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_rewind);
  curl_easy_setopt(easy, CURLOPT_SEEKDATA, self);
  return 0;
}

static void send_string(transfer *self, const char *body, size_t length) {
  CURL *easy = self->errand.easy;
  curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)length);
  curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
  curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(easy, CURLOPT_XFERINFODATA, self);
  curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
}

static void set_headers(lua_State *L, int table, transfer *self) {
  lua_getfield(L, table, "header_lines");
  for (int i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i++) {
    struct curl_slist *longer = curl_slist_append(self->headers, lua_tostring(L, -1));
    if (!longer) raise_out_of_memory(L);
    self->headers = longer;
    lua_pop(L, 1);
  }
  lua_pop(L, 2);
  curl_easy_setopt(self->errand.easy, CURLOPT_HTTPHEADER, self->headers);
}

int transfer_configure(lua_State *L, int index, transfer *self) {
  CURL *easy = self->errand.easy;
  const char *method = text_field(L, index, "method", NULL);
  const char *ca_file = text_field(L, index, "ca_file", NULL);
  lua_getfield(L, index, "streams");
  self->streams = lua_toboolean(L, -1);
  lua_pop(L, 1);
  self->max_body = (size_t)number_field(L, index, "max_body", (double)(SIZE_MAX / 4));
  self->errand.idle_ms = (uint64_t)(number_field(L, index, "idle_timeout", 1e9) * 1e3);
  set_headers(L, index, self);
  curl_easy_setopt(easy, CURLOPT_URL, text_field(L, index, "url", NULL));
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(easy, CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0));
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                   (long)(number_field(L, index, "connect_timeout", 2e6) * 1e3) + 1);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, self->message);
#if LIBCURL_VERSION_NUM >= 0x075700
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT,
                   1L); /* or giving up during a look-up blocks the loop */
#endif
  if (ca_file) curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
  /* While paused, libcurl would buffer tens of megabytes of HTTP/2 or of decompressed data. */
  if (self->streams) curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
  if (!self->streams) curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");

  size_t length = 0;
  const char *body = text_field(L, index, "body", &length);
  const char *path = text_field(L, index, "body_file", NULL);
  if (body) send_string(self, body, length);
  return path ? send_file(self, path) : 0;
}
