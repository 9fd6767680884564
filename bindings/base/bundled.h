/* weir's own Lua modules and C drivers. Each is loaded on first use, and scripts can reach only
 * the public ones. */
#ifndef BINDINGS_BASE_BUNDLED_H
#define BINDINGS_BASE_BUNDLED_H

#include <lauxlib.h>
#include <lua.h>

/* The bytecode of scripts/weir, made by tools/bundle.c. It ends with a NULL name. */
typedef struct bundled_chunk {
  const char *name;
  const unsigned char *code;
  size_t size;
} bundled_chunk;

extern const bundled_chunk BUNDLED_CHUNKS[];

/* A field that is `member` of a bundled module, or all of it if that is NULL. */
typedef struct bundled_field {
  const char *name, *module, *member;
} bundled_field;

/* Sets up the loading of bundled modules, and replaces `require` with one that can wait.
 * `built_in` is a static list of the modules that are C functions of the floors above. */
void bundled_open(lua_State *L, const luaL_Reg *built_in);

/* Pushes `member` of a bundled module, or the module itself if that is NULL. It loads the module
 * on first use, and so may raise. */
void bundled_push_field(lua_State *L, const char *module, const char *member);

/* Gives the table on top these fields, on first use. The list is static, and ends with NULLs. */
void bundled_add_lazily(lua_State *L, const bundled_field *fields);

#endif
