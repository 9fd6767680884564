/* Open files and directories. */
#ifndef FS_FILE_H
#define FS_FILE_H

#include <lua.h>

/* driver.file(). It is not open yet, so that it has an owner before it has a descriptor. */
int file_new(lua_State *L);

#endif
