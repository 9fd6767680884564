/* Userdata whose methods are in C. Each begins with a pointer to its class, which a method checks
 * in less than half the time that it would take to compare metatables. */
#ifndef BINDINGS_SYNC_CLASS_H
#define BINDINGS_SYNC_CLASS_H

#include <lauxlib.h>

typedef struct object_class {
  const char *name; /* all that scripts see of the metatable */
  const char *what; /* such as "a channel" */
  size_t size;
} object_class;

/* Pushes a new metatable. `metamethods` may be NULL. */
void class_push_metatable(lua_State *L, const object_class *class, const luaL_Reg *methods,
                          const luaL_Reg *metamethods);

/* Raises the error for a method whose first argument is not of its class. */
int class_refuse(lua_State *L, const object_class *class);

/* For a method: its first argument. Raises if that is not of the class. */
static inline void *class_check(lua_State *L, const object_class *class) {
  const object_class **self = lua_touserdata(L, 1);
  if (!self || lua_rawlen(L, 1) != class->size || *self != class) class_refuse(L, class);
  return self;
}

#endif
