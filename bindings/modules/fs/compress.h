#ifndef FS_COMPRESS_H
#define FS_COMPRESS_H

#include <lua.h>

/* driver.compressor() */
int compressor_new(lua_State *L);

#endif
