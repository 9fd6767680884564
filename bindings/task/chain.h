/* A chain is a job that has been read, kept as a Lua value. run/steps.c makes it callable. */
#ifndef BINDINGS_TASK_CHAIN_H
#define BINDINGS_TASK_CHAIN_H

#include "job.h"

/* Pushes a chain: a job that has been read, as a callable. */
void chain_push(lua_State *L, const job *checked);

/* If the value at `index` is a chain with no options, replaces it with its body. */
bool chain_unwrap(lua_State *L, int index);

/* If the value at `index` is a chain, reads it as job_read would. */
bool chain_load(lua_State *L, int index, job *loaded);

/* Replaces the list of callables on top with one that calls them in order. */
void chain_push_steps(lua_State *L);

/* Replaces the body on top with its first step, or that step's name. Never raises. */
void chain_descend(lua_State *L);

/* Calls `visit` with each step of the body at `index` on top, in order, through nested chains. */
void chain_each_step(lua_State *L, int index, void (*visit)(lua_State *L, void *data), void *data);

#endif
