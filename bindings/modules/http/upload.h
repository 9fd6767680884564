/* A request's body: a string, a file, or a multipart form of those. */
#ifndef HTTP_UPLOAD_H
#define HTTP_UPLOAD_H

#include <curl/curl.h>
#include <lua.h>
#include <stdbool.h>

struct transfer;

/* A string or a file. Its size is fixed when it is opened, since the headers promise it. */
typedef struct upload_source {
  struct transfer *owner;
  const char *bytes, *path; /* one of them; the request's table keeps it alive */
  int descriptor;           /* or -1 */
  curl_off_t size, offset;
} upload_source;

typedef struct upload {
  upload_source *sources;
  size_t count;
  curl_mime *form;
  curl_off_t sent;
  const char *bad_path; /* of a file that could not be read */
  int error;            /* the errno of that, or 0 if the file has shrunk */
} upload;

/* Gives the transfer the body that the request at `index` describes. False if a file cannot be
 * sent. Either way, and if it raises, the upload must be closed. */
bool upload_open(lua_State *L, int index, struct transfer *owner);
/* Closes the body's files and frees its parts. */
void upload_close(upload *self);

#endif
