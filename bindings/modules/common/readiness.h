/* Waits for a pipe or a terminal, which the thread pool could not be called back from. */
#ifndef MODULES_READINESS_H
#define MODULES_READINESS_H

#include "weir.h"

/* `event` is UV_READABLE or UV_WRITABLE. An error counts as ready. */
bool readiness_now(int descriptor, int event);

/* Use it with `return`. The descriptor may be closed while the task waits. If it cannot be watched,
 * the results are nil and those of push_error_code. */
int readiness_wait(lua_State *L, int descriptor, int event, lua_CFunction continuation);

#endif
