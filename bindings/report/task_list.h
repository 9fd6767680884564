/* Unfinished tasks as plain data. Stop the collector first, since this walks the engine's lists. */
#ifndef BINDINGS_REPORT_TASK_LIST_H
#define BINDINGS_REPORT_TASK_LIST_H

#include <lua.h>

#include "engine/task.h"

/* Pushes the task as a snapshot has it. */
void task_list_push_view(lua_State *L, weir_task *core);

/* (text, queue id or nil, "running" or "waiting" or nil) -> up to 100 tasks whose masked texts
 * contain the text, and whether the search was cut short. Running ones come first, and of those
 * in one state the one that has been in it longest. */
int task_list_build(lua_State *L);

#endif
