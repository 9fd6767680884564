/* The iterator that `q:stream` returns. It hands out the members of a group as they end, and keeps
 * the task that feeds the group from running ahead. flow/stream.lua starts and ends it. */
#ifndef BINDINGS_QUEUE_STREAM_H
#define BINDINGS_QUEUE_STREAM_H

#include <lua.h>
#include <stdbool.h>

typedef struct stream stream;

/* core.stream(group, is_ordered, conclude, close) -> stream. The group has no members yet. */
int stream_new(lua_State *L);

/* core.dismiss_unread(stream): counts the failures that it has yet to hand out as seen. */
int stream_dismiss_unread(lua_State *L);

/* For the feeder, which has pushed `count` items. If it is too far ahead of the reader, this parks
 * it and returns true. It then yields, and calls stream_end_pause. May raise. */
bool stream_pause(lua_State *L, stream *self, lua_Integer count);

/* Raises if the pause was interrupted. */
void stream_end_pause(lua_State *L, stream *self);

#endif
