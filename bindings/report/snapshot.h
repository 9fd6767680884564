/* The present state of a run as plain data. docs/observe.md describes it. */
#ifndef BINDINGS_REPORT_SNAPSHOT_H
#define BINDINGS_REPORT_SNAPSHOT_H

#include <lua.h>

/* core.snapshot(max tasks [, with the dashboard's details]) -> a table */
int snapshot_take(lua_State *L);

/* core.list_tasks, which task_list_build describes */
int snapshot_list_tasks(lua_State *L);

/* core.find_queue(id) -> the queue that a snapshot has shown, if it is still there */
int snapshot_find_queue(lua_State *L);

/* core.find_task(id) -> the task that a snapshot has shown, if it is still unfinished */
int snapshot_find_task(lua_State *L);

#endif
