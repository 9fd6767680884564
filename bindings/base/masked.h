/* Masking of secrets in Lua strings, and the Lua functions for it. */
#ifndef BINDINGS_BASE_MASKED_H
#define BINDINGS_BASE_MASKED_H

#include <lua.h>
#include <stdbool.h>
#include <stdio.h>

/* Masks the string on top. Allocates, and so may raise, only if there is something to mask. */
void masked_replace(lua_State *L);

/* weir.secret(text): masks that text from now on, and returns it. */
int masked_declare(lua_State *L);

/* Adds `mask`, `is_secret_name` and `is_secret_option` to the table on top. */
void masked_add_functions(lua_State *L);

#endif
