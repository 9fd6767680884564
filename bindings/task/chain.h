/* Runs a job: its steps in order, in as many attempts as it may have. */
#ifndef BINDINGS_CHAIN_H
#define BINDINGS_CHAIN_H

#include "job.h"

void chain_open(lua_State *L);

/* weir.chain(job) */
int chain_new(lua_State *L);

/* weir.step(label, job, ...) */
int chain_step(lua_State *L);

/* Pushes a chain: a job that has been read, as a callable. */
void chain_push(lua_State *L, const job *checked);

/* If the value at `index` is a chain, reads it as job_read would. */
bool chain_load(lua_State *L, int index, job *loaded);

/* Replaces the list of callables on top with one that calls them in order. */
void chain_push_steps(lua_State *L);

/* Replaces the body on top with its first step, or that step's name. Never raises. */
void chain_descend(lua_State *L);

/* Calls `visit` with each step of the body at `index` on top, in order, through nested chains. */
void chain_each_step(lua_State *L, int index, void (*visit)(lua_State *L, void *data), void *data);

/* (task) Runs a task that is not simple. */
int chain_run_task(lua_State *L);

#endif
