/* What the command's options have the main task do before the program, such as `--resume`. */
#ifndef BINDINGS_PROGRAM_PRELUDE_H
#define BINDINGS_PROGRAM_PRELUDE_H

#include <lua.h>

/* Makes the function at index 1 begin with that, if there is any. */
void prelude_attach(lua_State *L);

#endif
