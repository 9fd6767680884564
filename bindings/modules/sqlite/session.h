/* SQL for scripts: a cursor on a thread of its own. On libuv's four, a few slow statements would
 * hold up every call of weir.fs. */
#ifndef SQLITE_SESSION_H
#define SQLITE_SESSION_H

#include <lua.h>

/* driver.session() -> a weir.SqliteSession that is not open yet */
int session_new(lua_State *L);

#endif
