#include "inflater.h"

#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>

#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "weir.h"

enum { PIECE_SIZE = 64 << 10, STATE_SIZE = 40 << 10 }; /* zlib's window, and its tables */
enum { GZIP_MAGIC = 0x1f, GZIP_OR_ZLIB = MAX_WBITS + 32, RAW = -MAX_WBITS };

/* A userdata. */
typedef struct inflater {
  z_stream stream;
  bool allows_raw, is_open, is_whole;
} inflater;

/* "deflate" means zlib's format, but some servers leave its header out. No raw stream begins as one
 * with a header does. */
static void open_stream(lua_State *L, inflater *self, unsigned char first) {
  bool has_header = !self->allows_raw || first == GZIP_MAGIC || (first & 0x0f) == Z_DEFLATED;
  if (!weir_charge(L, STATE_SIZE)) raise_out_of_memory(L);
  self->is_open = inflateInit2(&self->stream, has_header ? GZIP_OR_ZLIB : RAW) == Z_OK;
  if (self->is_open) return;
  weir_refund(L, STATE_SIZE);
  raise_out_of_memory(L);
}

/* Goes on into the next gzip member, until the input is used up or the output is full. */
static int fill(inflater *self) {
  z_stream *stream = &self->stream;
  int status = Z_OK;
  do {
    if (self->is_whole && stream->avail_in == 0) break;
    if (self->is_whole) inflateReset(stream);
    status = inflate(stream, Z_NO_FLUSH);
    self->is_whole = status == Z_STREAM_END;
  } while (self->is_whole && stream->avail_out > 0);
  return status == Z_STREAM_END || status == Z_BUF_ERROR ? Z_OK : status;
}

/* (inflater, bytes, skip) */
static int inflater_inflate(lua_State *L) {
  inflater *self = lua_touserdata(L, 1);
  z_stream *stream = &self->stream;
  size_t length = 0;
  const Bytef *bytes = (const Bytef *)lua_tolstring(L, 2, &length);
  size_t skip = (size_t)lua_tointeger(L, 3);
  if (!self->is_open) open_stream(L, self, bytes[0]);
  Bytef piece[PIECE_SIZE];
  stream->next_in = bytes + skip;
  stream->avail_in = length - skip < UINT_MAX ? (uInt)(length - skip) : UINT_MAX;
  stream->next_out = piece;
  stream->avail_out = sizeof piece;
  int status = fill(self);
  if (status == Z_MEM_ERROR) return raise_out_of_memory(L);
  if (status != Z_OK) {
    lua_pushnil(L);
    lua_pushstring(L, stream->msg ? stream->msg : zError(status));
    return 2;
  }
  lua_pushlstring(L, (const char *)piece, sizeof piece - stream->avail_out);
  if (stream->next_in == bytes + length && stream->avail_out > 0) return 1;
  lua_pushinteger(L, stream->next_in - bytes);
  return 2;
}

static int inflater_is_whole(lua_State *L) {
  lua_pushboolean(L, ((const inflater *)lua_touserdata(L, 1))->is_whole);
  return 1;
}

static int inflater_close(lua_State *L) {
  inflater *self = lua_touserdata(L, 1);
  if (!self->is_open) return 0;
  self->is_open = false;
  inflateEnd(&self->stream);
  weir_refund(L, STATE_SIZE);
  return 0;
}

int inflater_new(lua_State *L) {
  static const luaL_Reg methods[] = {{"inflate", inflater_inflate},
                                     {"is_whole", inflater_is_whole},
                                     {"__close", inflater_close},
                                     {"__gc", inflater_close},
                                     {NULL, NULL}};
  bool allows_raw = lua_toboolean(L, 1);
  inflater *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (inflater){.allows_raw = allows_raw};
  set_methods(L, methods);
  return 1;
}
