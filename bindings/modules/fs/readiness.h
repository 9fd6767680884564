/* Waits for a pipe or a terminal, which the thread pool could not be called back from. */
#ifndef FS_READINESS_H
#define FS_READINESS_H

#include "weir.h"

/* `event` is UV_READABLE or UV_WRITABLE. Use it with `return`. The descriptor may be closed while
 * the task waits. */
int readiness_wait(lua_State *L, int descriptor, int event, lua_CFunction continuation);

#endif
