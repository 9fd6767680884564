/* Stamps and digests of many files in one trip to the thread pool. docs/formats.md has their
 * layout. */
#ifndef STAMP_STAMPS_H
#define STAMP_STAMPS_H

#include <lua.h>

/* (paths, table) Puts the stamp of each path in the table, or false if it has none. */
int stamps_stat(lua_State *L);

/* (paths) -> a list of each file's stamp followed by its digest; or nil, a code, a text and the
 * path that could not be read. */
int stamps_read(lua_State *L);

#endif
