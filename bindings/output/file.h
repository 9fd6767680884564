/* Lua's files that are open for writing. A failure that the script has not seen is reported when
 * the file is closed, and a recorded task is not kept while its writes are in a buffer. */
#ifndef BINDINGS_OUTPUT_FILE_H
#define BINDINGS_OUTPUT_FILE_H

#include <lua.h>

/* Has `io` make the files of this header, and has main's `<close>` of any file wait in a drain.
 * Call it once. */
void file_open(lua_State *L);

/* (file, ...) As file:write, for an open file other than stdout and stderr. `original` is Lua's
 * own method. */
int file_write(lua_State *L, lua_CFunction original);

/* (file) As file:flush, for an open file other than stdout and stderr. It also returns an
 * earlier failure. */
int file_flush(lua_State *L, lua_CFunction original);

/* core.finish_draft(draft): flushes the files that are open in it. Returns nothing if all that
 * was written to it has arrived, and else the reason and perhaps its code. */
int file_finish_draft(lua_State *L);

/* core.flush_all() flushes stdout and Lua's files. It returns the name, the code and the message of
 * one whose failure the script has not seen, if there is one. */
int file_flush_all(lua_State *L);

#endif
