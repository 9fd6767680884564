/* Runs the cleanups that weir.defer and weir_defer have registered. */
#ifndef BINDINGS_RUN_CLEANUPS_H
#define BINDINGS_RUN_CLEANUPS_H

#include <lua.h>

/* ([mark]) Runs the cleanups above the mark, or all: last first and shielded. An error in one is
 * a failure of its own. */
int cleanups_run(lua_State *L);

#endif
