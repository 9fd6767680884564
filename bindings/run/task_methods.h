/* The methods and fields of a task's handle, as scripts see them. */
#ifndef BINDINGS_RUN_TASK_METHODS_H
#define BINDINGS_RUN_TASK_METHODS_H

#include <lua.h>

/* core.join(task): waits for it, and neither delivers nor sees its outcome. */
int task_join(lua_State *L);

/* Makes the metatable of tasks. Call it once. */
void task_open(lua_State *L);

#endif
