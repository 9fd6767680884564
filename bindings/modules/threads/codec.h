/* Copies values between Lua states of one process: nil, booleans, numbers, strings and tables. */
#ifndef THREADS_CODEC_H
#define THREADS_CODEC_H

#include <lua.h>

int codec_pack(lua_State *L);   /* (...) -> bytes */
int codec_unpack(lua_State *L); /* (bytes that codec_pack made) -> ... */

#endif
