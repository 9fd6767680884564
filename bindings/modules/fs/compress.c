/* Makes a gzip stream piece by piece, on the thread pool. */
#include "compress.h"

#include <lauxlib.h>
#include <limits.h>
#include <zlib.h>

#include "../common/out_of_memory.h"
#include "weir.h"

/* zlib's defaults, and the memory that it takes with them. */
enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8, STATE_SIZE = 268 << 10 };

/* A userdata. */
typedef struct compressor {
  z_stream stream;
  int flush;
} compressor;

static void run(void *data) {
  compressor *self = data;
  deflate(&self->stream, self->flush);
}

static int compressed(lua_State *L) {
  const compressor *self = lua_touserdata(L, lua_upvalueindex(1));
  const char *output = lua_touserdata(L, -1);
  lua_pushlstring(L, output, (size_t)((const char *)self->stream.next_out - output));
  return 1;
}

/* (text, is_last). The buffer has room for the text and for all that zlib may have held back. */
static int compress_piece(lua_State *L) {
  compressor *self = lua_touserdata(L, lua_upvalueindex(1));
  size_t length = 0;
  self->stream.next_in = (Bytef *)luaL_checklstring(L, 1, &length);
  luaL_argcheck(L, length < INT_MAX, 1, "a row of 2 GiB is too long");
  self->stream.avail_in = (uInt)length;
  self->flush = lua_toboolean(L, 2) ? Z_FINISH : Z_NO_FLUSH;
  self->stream.avail_out = (uInt)deflateBound(&self->stream, length + STATE_SIZE / 2);
  self->stream.next_out = lua_newuserdatauv(L, self->stream.avail_out, 0);
  return weir_work(L, "compression", run, self, compressed);
}

static int compressor_collect(lua_State *L) {
  compressor *self = lua_touserdata(L, 1);
  if (self->stream.state) weir_refund(L, STATE_SIZE);
  deflateEnd(&self->stream);
  return 0;
}

int compressor_new(lua_State *L) {
  compressor *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (compressor){0};
  if (luaL_newmetatable(L, "weir.compressor")) {
    lua_pushcfunction(L, compressor_collect);
    lua_setfield(L, -2, "__gc");
  }
  lua_setmetatable(L, -2);
  if (!weir_charge(L, STATE_SIZE)) return raise_out_of_memory(L);
  if (deflateInit2(&self->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    weir_refund(L, STATE_SIZE);
    return raise_out_of_memory(L);
  }
  lua_pushcclosure(L, compress_piece, 1);
  return 1;
}
