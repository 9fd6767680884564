#include "upload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../common/out_of_memory.h"
#include "fields.h"
#include "transfer.h"

static bool note_failure(const upload_source *source, int error) {
  source->owner->upload.bad_path = source->path;
  source->owner->upload.error = error;
  return false;
}

static size_t on_read(char *buffer, size_t size, size_t count, void *data) {
  upload_source *source = data;
  transfer_note_progress(source->owner);
  size_t left = (size_t)(source->size - source->offset);
  size_t length = size * count < left ? size * count : left;
  if (source->bytes) {
    memcpy(buffer, source->bytes + source->offset, length);
  } else if (length > 0) {
    ssize_t got = pread(source->descriptor, buffer, length, source->offset);
    if (got <= 0) {
      note_failure(source, got < 0 ? errno : 0);
      return CURL_READFUNC_ABORT;
    }
    length = (size_t)got;
  }
  source->offset += (curl_off_t)length;
  return length;
}

/* libcurl seeks only from the start, in order to send a body again. */
static int on_rewind(void *source, curl_off_t offset, int origin) {
  (void)origin;
  ((upload_source *)source)->offset = offset;
  return CURL_SEEKFUNC_OK;
}

/* A long string goes out with no other callback to tell that it moves. */
static int on_progress(void *data, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
  (void)to_get;
  (void)got;
  (void)to_send;
  transfer *owner = data;
  if (sent != owner->upload.sent) transfer_note_progress(owner);
  owner->upload.sent = sent;
  return 0;
}

static void reserve_sources(lua_State *L, upload *self, size_t count) {
  self->sources = calloc(count, sizeof *self->sources);
  if (!self->sources && count > 0) raise_out_of_memory(L);
}

static bool open_file(upload_source *source) {
  struct stat status;
  source->descriptor = open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (source->descriptor < 0 || fstat(source->descriptor, &status) != 0)
    return note_failure(source, errno);
  source->size = status.st_size;
  return S_ISREG(status.st_mode) || note_failure(source, S_ISDIR(status.st_mode) ? EISDIR : ESPIPE);
}

/* Takes the next of the reserved sources, for the `text` or the `file` of the table on top. NULL if
 * that file cannot be sent. */
static upload_source *add_source(lua_State *L, transfer *owner) {
  upload_source *source = &owner->upload.sources[owner->upload.count++];
  size_t length = 0;
  *source = (upload_source){.owner = owner, .descriptor = -1};
  source->bytes = text_field(L, -1, "text", &length);
  source->size = (curl_off_t)length;
  source->path = text_field(L, -1, "file", NULL);
  return source->bytes || open_file(source) ? source : NULL;
}

static void send_string(transfer *owner, const char *body, size_t length) {
  CURL *easy = owner->entry.easy;
  curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)length);
  curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
  curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(easy, CURLOPT_XFERINFODATA, owner);
  curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
}

static bool send_file(lua_State *L, transfer *owner) {
  CURL *easy = owner->entry.easy;
  reserve_sources(L, &owner->upload, 1);
  upload_source *source = add_source(L, owner);
  if (!source) return false;
  curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, source->size);
  curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_read);
  curl_easy_setopt(easy, CURLOPT_READDATA, source);
  curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_rewind);
  curl_easy_setopt(easy, CURLOPT_SEEKDATA, source);
  return true;
}

static bool add_part(lua_State *L, transfer *owner) {
  upload_source *source = add_source(L, owner);
  if (!source) return false;
  curl_mimepart *part = curl_mime_addpart(owner->upload.form);
  if (!part || curl_mime_name(part, text_field(L, -1, "name", NULL)) != CURLE_OK ||
      curl_mime_filename(part, text_field(L, -1, "filename", NULL)) != CURLE_OK ||
      curl_mime_type(part, text_field(L, -1, "type", NULL)) != CURLE_OK) {
    raise_out_of_memory(L);
  }
  curl_mime_data_cb(part, source->size, on_read, on_rewind, NULL, source);
  return true;
}

static bool send_form(lua_State *L, transfer *owner) {
  upload *self = &owner->upload;
  size_t count = lua_rawlen(L, -1);
  reserve_sources(L, self, count);
  self->form = curl_mime_init(owner->entry.easy);
  if (!self->form) raise_out_of_memory(L);
  bool is_readable = true;
  for (size_t i = 1; i <= count && is_readable; i++) {
    lua_rawgeti(L, -1, (lua_Integer)i);
    is_readable = add_part(L, owner);
    lua_pop(L, 1);
  }
  curl_easy_setopt(owner->entry.easy, CURLOPT_MIMEPOST, self->form);
  return is_readable;
}

bool upload_open(lua_State *L, int index, transfer *owner) {
  bool is_readable = true;
  int type = lua_getfield(L, index, "body");
  if (type == LUA_TSTRING) {
    send_string(owner, lua_tostring(L, -1), lua_rawlen(L, -1));
  } else if (type == LUA_TTABLE) {
    is_readable = text_field(L, -1, "file", NULL) ? send_file(L, owner) : send_form(L, owner);
  }
  lua_pop(L, 1);
  return is_readable;
}

void upload_close(upload *self) {
  curl_mime_free(self->form);
  for (size_t i = 0; i < self->count; i++) {
    if (self->sources[i].descriptor >= 0) close(self->sources[i].descriptor);
  }
  free(self->sources);
}
