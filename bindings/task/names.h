/* What tasks are called. Names are worked out only when they are shown. */
#ifndef BINDINGS_TASK_NAMES_H
#define BINDINGS_TASK_NAMES_H

#include "bindings/base/runtime.h"
#include "bindings/text/label.h"
#include "task.h"

/* Adds the name of the task at `handle`. Needs 6 stack slots, and never raises. */
void names_add_task(label *to, lua_State *L, int handle);

/* Adds the first argument of an unfinished task, briefly, unless `to` shows it already. Needs 6
 * stack slots, and never raises. */
void names_add_argument(label *to, lua_State *L, int handle);

/* Cuts a name and its argument apart again. Returns the argument, or NULL if none was added. */
const char *names_split(label *title, size_t name_length);

/* Pushes `task.name`. Returns whether the script chose it. */
bool names_push_task(lua_State *L, int handle);

/* Stores the name of a task that runs a command, which comes from its arguments, before results
 * replace those. Never raises. */
void names_fix_command(lua_State *L, int handle);

/* Whether names_fix_command has work to do for a task that is anchored. Never raises. */
bool names_is_command(lua_State *L, const task *anchored);

/* Watches for weir.run and weir.capture to be loaded: their tasks are named after the command. */
void names_open(runtime *rt);

#endif
