/* weir.channel. The engine has its rules, and this has its values. */
#ifndef BINDINGS_SYNC_CHANNEL_H
#define BINDINGS_SYNC_CHANNEL_H

#include <lua.h>

/* Loads the built-in module, which is the function weir.channel. */
int channel_open(lua_State *L);

#endif
