/* Puts the floors together as the host of one engine loop, and runs a program on it. */
#ifndef BINDINGS_PROGRAM_HOST_H
#define BINDINGS_PROGRAM_HOST_H

#include <lua.h>

#include "bindings/base/settings.h"

/* Runs a whole program and returns its exit status. `load` is called with `data` as a light
 * userdata, and returns the main task's job and its arguments, or raises. */
int host_run(const runtime_settings *settings, lua_CFunction load, void *data);

#endif
