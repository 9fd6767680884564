/* Calls a job: as a whole task, as a step inside one, or as the value of weir.chain. */
#ifndef BINDINGS_RUN_STEPS_H
#define BINDINGS_RUN_STEPS_H

#include <lua.h>

/* weir.chain(job) */
int chain_new(lua_State *L);

/* weir.step(label, job, ...) */
int chain_step(lua_State *L);

/* (task) Runs a task that is not simple. */
int chain_run_task(lua_State *L);

void chain_open(lua_State *L);

#endif
