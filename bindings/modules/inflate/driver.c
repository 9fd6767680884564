/* Reads gzip. scripts/types/inflate_driver.lua describes what it offers.
 *
 * gzread would do the same, but it reads the descriptor itself: a wait for a pipe could not be
 * cancelled, and the file could not give up its descriptor. */
#define ZLIB_CONST
#include <zlib.h>

#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "weir.h"

enum { OUTPUT_SIZE = 64 << 10, GZIP_ONLY = 16 };
enum { INPUT = 1 };

/* A userdata. Its user value is the string that the stream reads from. */
typedef struct inflater {
  z_stream stream;
  bool between_members;
} inflater;

static int inflater_feed(lua_State *L) {
  inflater *self = lua_touserdata(L, 1);
  size_t length = 0;
  self->stream.next_in = (const Bytef *)luaL_checklstring(L, 2, &length);
  self->stream.avail_in = (uInt)length;
  lua_setiuservalue(L, 1, INPUT);
  return 0;
}

/* False if no other member has begun. Tapes and some archivers pad a file with zeros. */
static bool begin_member(inflater *self) {
  z_stream *stream = &self->stream;
  for (; stream->avail_in > 0 && *stream->next_in == 0; stream->avail_in--) stream->next_in++;
  if (stream->avail_in == 0) return false;
  inflateReset(stream);
  self->between_members = false;
  return true;
}

static int inflater_next(lua_State *L) {
  inflater *self = lua_touserdata(L, 1);
  z_stream *stream = &self->stream;
  Bytef output[OUTPUT_SIZE];
  stream->next_out = output;
  stream->avail_out = sizeof output;
  int status = Z_OK;
  while (status == Z_OK && stream->avail_out > 0) {
    if (self->between_members && !begin_member(self)) break;
    status = inflate(stream, Z_NO_FLUSH);
    self->between_members = status == Z_STREAM_END;
    if (self->between_members) status = Z_OK;
  }
  size_t length = sizeof output - stream->avail_out;
  stream->next_out = NULL;
  if (status == Z_MEM_ERROR) return raise_out_of_memory(L);
  /* zlib reports the same damage again, so what came before it can be given first. */
  if (length == 0 && status == Z_DATA_ERROR) {
    lua_pushnil(L);
    lua_pushstring(L, stream->msg);
    return 2;
  }
  lua_pushlstring(L, (const char *)output, length);
  return 1;
}

static int inflater_is_whole(lua_State *L) {
  const inflater *self = lua_touserdata(L, 1);
  lua_pushboolean(L, self->between_members);
  return 1;
}

static int inflater_collect(lua_State *L) {
  inflater *self = lua_touserdata(L, 1);
  inflateEnd(&self->stream);
  return 0;
}

static int inflater_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"feed", inflater_feed},
      {"next", inflater_next},
      {"is_whole", inflater_is_whole},
      {"__gc", inflater_collect},
      {NULL, NULL},
  };
  inflater *self = lua_newuserdatauv(L, sizeof *self, INPUT);
  *self = (inflater){0};
  set_methods(L, methods);
  if (inflateInit2(&self->stream, MAX_WBITS + GZIP_ONLY) != Z_OK) return raise_out_of_memory(L);
  return 1;
}

WEIR_API int luaopen_weir_driver_inflate(lua_State *L) {
  static const luaL_Reg functions[] = {{"new", inflater_new}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
