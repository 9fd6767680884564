/* What the command's options have the main task do before the program, such as `--resume`. */
#ifndef BINDINGS_PROGRAM_PRELUDE_H
#define BINDINGS_PROGRAM_PRELUDE_H

#include <lua.h>

/* Wraps the main function at index 1 so that it first opens the file of `--resume`, if there is
 * one. */
void prelude_attach(lua_State *L);

#endif
