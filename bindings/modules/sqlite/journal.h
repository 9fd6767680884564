/* An open resume file, as the runtime's recorded work uses it. See weir.Journal. */
#ifndef SQLITE_JOURNAL_H
#define SQLITE_JOURNAL_H

#include <lua.h>

/* driver.journal(connection) -> a weir.Journal, which takes over the connection's file. It waits
 * while the identities are read. */
int journal_open(lua_State *L);

#endif
