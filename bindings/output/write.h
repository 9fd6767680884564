/* Lua's ways of writing: `print`, and the `write` and `flush` of `io` and of files. Those to stdout
 * and stderr wait for a slow reader, and those to other files go by file.h. */
#ifndef BINDINGS_OUTPUT_WRITE_H
#define BINDINGS_OUTPUT_WRITE_H

#include <lua.h>

/* Replaces `print` and the writing functions of `io` and of files. Call it once. */
void write_open(lua_State *L);

/* core.pass_on("stdout" or "stderr", bytes, writer) -> as file:write. See standard_pass_on. */
int write_pass_on(lua_State *L);

/* core.flush_stdout(): as io.stdout:flush(), but it never waits. */
int write_flush_stdout(lua_State *L);

#endif
