/* The loop of `each`, `map` and `stream`: it reads a source, and pushes a task for each item as a
 * member of a group. scripts/types/core.lua describes the Lua functions. */
#ifndef BINDINGS_QUEUE_FEED_H
#define BINDINGS_QUEUE_FEED_H

#include <lua.h>

/* core.feed(group, chain, source, kind, collector or stream) -> the number of items */
int feed_run(lua_State *L);

/* core.gather(group, collector) */
int feed_gather(lua_State *L);

#endif
