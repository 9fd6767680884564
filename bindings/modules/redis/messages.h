/* Lua values as MessagePack, which the server's script reads and writes in one call. */
#ifndef REDIS_MESSAGES_H
#define REDIS_MESSAGES_H

#include <lua.h>

/* driver.pack(value) -> its bytes */
int messages_pack(lua_State *L);

/* driver.unpack(bytes) -> the value */
int messages_unpack(lua_State *L);

#endif
