/* An open resume file, as bindings/task/record.c uses it. See weir.Journal. */
#ifndef SQLITE_JOURNAL_H
#define SQLITE_JOURNAL_H

#include <lua.h>

/* (settings) */
int journal_open(lua_State *L);

#endif
