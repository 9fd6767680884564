/* The handles that scripts get for objects that weir's own Lua implements. Each is an empty
 * userdata in front of the object, so a script reaches its public methods and nothing else. */
#ifndef BINDINGS_PROGRAM_FACADE_H
#define BINDINGS_PROGRAM_FACADE_H

#include <lua.h>

/* support.facade(class, what, names of methods) -> a function that gives an object its handle */
int facade_new(lua_State *L);

#endif
