/* Takes masked text to where it is needed: a stream, or Lua. */
#ifndef BINDINGS_MASKED_H
#define BINDINGS_MASKED_H

#include <lua.h>
#include <stdbool.h>
#include <stdio.h>

/* Prints the text masked, with control characters other than line breaks and tabs made visible.
 * Does not allocate. */
void masked_print(FILE *out, const char *text);

/* Masks the string on top. Allocates, and so may raise, only if there is something to mask. */
void masked_replace(lua_State *L);

/* Whether the value at `index` is a string such as "--password". Never raises. */
bool masked_is_option(lua_State *L, int index);

int masked_declare(lua_State *L); /* weir.secret(text) */

/* Adds `mask`, `is_secret_name` and `is_secret_option` to the table on top. */
void masked_add_functions(lua_State *L);

#endif
