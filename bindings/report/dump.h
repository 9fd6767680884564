/* Lists the tasks, for a person who wants to know why the program is stuck. */
#ifndef BINDINGS_REPORT_DUMP_H
#define BINDINGS_REPORT_DUMP_H

#include "bindings/base/runtime.h"
#include "bindings/text/label.h"

/* Lists every task on stderr. Never raises. */
void dump_print(runtime *rt);

/* weir.dump() -> the list of every task, as a string */
int dump_text(lua_State *L);

/* Pushes the error of kind `deadlock` for the running task's wait, which nothing could end. */
void dump_push_deadlock(lua_State *L);

/* Raises kind `deadlock` for an await of `awaited` that would close a cycle. */
int dump_raise_cycle(lua_State *L, weir_task *awaited);

/* Adds what follows a task's state in a dump: where it is, and what it waits for. */
void dump_add_doing(label *to, lua_State *L, weir_task *core);

/* Says on stderr where the running task is, which keeps others from their turn. Never raises. */
void dump_warn_of_long_turn(lua_State *L);

#endif
