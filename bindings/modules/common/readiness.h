/* weir_wait_fd for drivers that return their failures, so that their Lua can wait out a shortage of
 * descriptors or drop a connection. */
#ifndef MODULES_READINESS_H
#define MODULES_READINESS_H

#include "weir.h"

/* As weir_wait_fd, but if the descriptor cannot be watched, the calling function returns nil, a
 * code such as "EMFILE", and a text. `label` must be static. */
int readiness_wait(lua_State *L, const char *label, int fd, int events, lua_CFunction continuation);

#endif
