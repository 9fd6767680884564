/* Takes masked text to where it is needed: a stream, or Lua. */
#ifndef BINDINGS_BASE_MASKED_H
#define BINDINGS_BASE_MASKED_H

#include <lua.h>
#include <stdbool.h>
#include <stdio.h>

/* Masks the string on top. Allocates, and so may raise, only if there is something to mask. */
void masked_replace(lua_State *L);

int masked_declare(lua_State *L); /* weir.secret(text) */

/* Adds `mask`, `is_secret_name` and `is_secret_option` to the table on top. */
void masked_add_functions(lua_State *L);

#endif
