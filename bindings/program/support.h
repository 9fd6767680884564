/* `weir.support`: the checks, errors and cleanups of weir.h for weir's own Lua. It uses nothing
 * else, so the Lua half of a module can do no more than its C half could. */
#ifndef BINDINGS_PROGRAM_SUPPORT_H
#define BINDINGS_PROGRAM_SUPPORT_H

#include <lua.h>

/* Pushes the `weir.support` table. */
int support_open(lua_State *L);

#endif
