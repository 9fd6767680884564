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

/* Has `io.popen` give its children the original limit, and tells the drivers what that is. */
void descriptors_adapt(lua_State *L);

/* core.descriptor_limit() */
int descriptors_read_limit(lua_State *L);

/* Has the command for io.popen at `index` run with the original limit. */
void descriptors_limit_command(lua_State *L, int index);

#endif
