/* Calls a job: as a whole task, as a step inside one, or as the value of weir.chain. */
#ifndef BINDINGS_RUN_STEPS_H
#define BINDINGS_RUN_STEPS_H

#include <lua.h>

/* weir.chain(job) -> the job as a callable value */
int chain_new(lua_State *L);

/* core.node_chain(job, name): as weir.chain, for a node of a graph. A function or a table of steps
 * gets the name unless it has one, and loses its `needs`. */
int chain_new_for_node(lua_State *L);

/* weir.step(label, job, ...): runs the job as a recorded step. */
int chain_step(lua_State *L);

/* (task) Runs a task that task_is_simple is false for. */
int chain_run_task(lua_State *L);

/* Makes the metatable of chains. Call it once. */
void chain_open(lua_State *L);

#endif
