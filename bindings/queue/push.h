/* Puts new tasks into queues: who is refused, and who waits for room. */
#ifndef BINDINGS_QUEUE_PUSH_H
#define BINDINGS_QUEUE_PUSH_H

#include "engine/group.h"
#include "task_new.h"

int push_back(lua_State *L);  /* q:push(job, ...) */
int push_front(lua_State *L); /* q:unshift(job, ...) */
int push_try(lua_State *L);   /* q:try_push(job, ...) */
int push_spawn(lua_State *L); /* weir.spawn(job, ...) */

/* core.spawn_unwatched(job, ...): for the observers' own work. It may be called between tasks. */
int push_unwatched(lua_State *L);

/* As push_back with a stack of (queue, job, ...), or push_spawn with (nil, job, ...). */
int push_member(lua_State *L, weir_group *group, lua_Integer tag, task_role role);

/* Pushes the error with which the closed queue at index 1 refuses a task. */
void push_closed_error(lua_State *L, const queue *target);

/* (function, ...) */
task *push_main(lua_State *L);

/* core.spawn_service(job, ...): spawns a task that works for an object, and not for the code that
 * happened to start it. */
int push_service(lua_State *L);

#endif
