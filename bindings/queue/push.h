/* Puts new tasks into queues: who is refused, and who waits for room. */
#ifndef BINDINGS_QUEUE_PUSH_H
#define BINDINGS_QUEUE_PUSH_H

#include "engine/group.h"
#include "task_new.h"

/* q:push(job, ...) -> task. Waits for room, unless the caller is a task of that queue. */
int push_back(lua_State *L);

/* q:unshift(job, ...) -> task. Puts the task at the front at once, then waits while the queue is
 * overfull. */
int push_front(lua_State *L);

/* q:try_push(job, ...) -> task; or nil and an error if the queue is full or closed. Never waits. */
int push_try(lua_State *L);

/* weir.spawn(job, ...) -> task, which is in no queue. Never waits. */
int push_spawn(lua_State *L);

/* core.spawn_unwatched(job, ...): for the observers' own work. It may be called between tasks. */
int push_unwatched(lua_State *L);

/* As push_back with a stack of (queue, job, ...), or push_spawn with (nil, job, ...). */
int push_member(lua_State *L, weir_group *group, lua_Integer tag, task_role role);

/* Pushes the error with which the closed queue at index 1 refuses a task. */
void push_closed_error(lua_State *L, const queue *target);

/* (function, ...) Submits the main task, and leaves it on top. */
task *push_main(lua_State *L);

/* core.spawn_service(job, ...): spawns a task that works for an object, and not for the code that
 * happened to start it. */
int push_service(lua_State *L);

#endif
