/* Runs recorded tasks and steps at most once: reuses a kept result, or does the work and keeps
 * its result. Only for use while a journal is open. */
#ifndef BINDINGS_RUN_RECORDED_H
#define BINDINGS_RUN_RECORDED_H

#include <lua.h>

/* (identity, label, fn, ...) Gives the kept results, or calls `fn` and keeps them. */
int recorded_run_step(lua_State *L);

/* Likewise for the whole of the running task, whose cleanups then come before the keeping. */
int recorded_run_task(lua_State *L);

#endif
