/* The process's limit on descriptors. It is raised while any runtime runs, on whatever thread. */
#ifndef BINDINGS_BASE_DESCRIPTORS_H
#define BINDINGS_BASE_DESCRIPTORS_H

#include <lua.h>

/* Call as a runtime starts. The first call raises the limit. */
void descriptors_open(void);

/* Call as a runtime ends. The last call puts the limit back. */
void descriptors_close(void);

/* dlopen, with a descriptor that was set aside for it: loading a module cannot wait for one. */
void *descriptors_load_library(const char *path);

/* core.descriptor_limits() -> weir's limit, and the original one if weir has raised it. */
int descriptors_read_limits(lua_State *L);

/* Has the command for io.popen at `index` run with the original limit. */
void descriptors_limit_command(lua_State *L, int index);

#endif
