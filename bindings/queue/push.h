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
int push_member(lua_State *L, weir_group *group, lua_Integer tag);

/* Who is pushing. */
typedef struct pusher {
  bool own;  /* it is in the queue that it pushes to */
  bool main; /* it is the main task */
} pusher;

/* The next three are the steps of push_back, for a caller that makes its own tasks. The queue is at
 * index 1. A task that has a key or needs must be on top, as task_new leaves it. */

/* Raises if the running task is cancelled, or the queue refuses it. Nothing may run Lua code or a
 * finalizer between this and push_enter. */
pusher push_check(lua_State *L, const runtime *rt, const queue *target);

/* Submits a task that is anchored, or else parks the caller and returns false. The caller then
 * yields, and calls push_take_room. If either raises, it has dropped the anchor. */
bool push_enter(lua_State *L, runtime *rt, task *self, queue *target, pusher who);

/* As push_enter, for a caller that has waited for room. */
bool push_take_room(lua_State *L);

/* Pushes the error with which the closed queue at index 1 refuses a task. */
void push_closed_error(lua_State *L, const queue *target);

/* (function, ...) Submits the main task, and leaves it on top. */
task *push_main(lua_State *L);

/* core.spawn_service(job, ...): spawns a task that works for an object, and not for the code that
 * happened to start it. */
int push_service(lua_State *L);

#endif
