/* Locks on single bytes of a file. They belong to the open file, so they also keep two graphs of
 * one process apart, and end with a process that is killed. */
#ifndef STAMP_LOCKS_H
#define STAMP_LOCKS_H

#include <lua.h>

/* (path) -> an object with `take` and `release`; or nil, a code and a text. Makes the file. */
int locks_open(lua_State *L);

#endif
