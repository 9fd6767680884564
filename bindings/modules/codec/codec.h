/* Lua values as bytes, for stores and for threads. docs/formats.md describes the bytes. */
#ifndef CODEC_CODEC_H
#define CODEC_CODEC_H

#include <lauxlib.h>

#include "../common/writer.h"
#include "weir.h"

typedef enum codec_purpose {
  CODEC_STORE,    /* what would not come back exactly is refused */
  CODEC_IDENTITY, /* as CODEC_STORE, and equal values give equal bytes */
  CODEC_COPY,     /* of any size, and a script's own metatables are left behind */
} codec_purpose;

/* Encodes the values from index `first` to just below the writer's slot. An error calls them
 * `noun`, as in "at result 1.items[3]". */
void codec_write(writer *out, int first, codec_purpose purpose, const char *noun);

/* Pushes the values and returns their number; or -1, and nothing, if the bytes are damaged. */
int codec_read(lua_State *L, const void *bytes, size_t length);

#endif
