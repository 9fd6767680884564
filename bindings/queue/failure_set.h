/* The failures of an `each`, in bounded memory. They are among their queue's too, and so are
 * printed as any others are, until the set raises for those that nobody has seen. */
#ifndef BINDINGS_QUEUE_FAILURE_SET_H
#define BINDINGS_QUEUE_FAILURE_SET_H

#include <lua.h>

/* core.failure_set(queue) -> set, with the methods `add(failed task)` and `raise()` */
int failure_set_new(lua_State *L);

#endif
