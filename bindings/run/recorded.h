/* Runs recorded tasks and steps at most once: reuses a kept result, or does the work and keeps
 * its result. Only for use while a journal is open. */
#ifndef BINDINGS_RUN_RECORDED_H
#define BINDINGS_RUN_RECORDED_H

#include <lua.h>

/* (identity, label, fn, ...) Gives the kept results, or calls `fn` and keeps them. */
int recorded_run_step(lua_State *L);

/* (identity, label, fn, ...) As recorded_run_step, for the whole of the running task. Its
 * cleanups run before the results are kept. */
int recorded_run_task(lua_State *L);

#endif
