#ifndef FS_COMPRESS_H
#define FS_COMPRESS_H

#include <lua.h>

/* driver.compressor() -> a function that turns pieces of text into one gzip stream, and waits. */
int compressor_new(lua_State *L);

#endif
