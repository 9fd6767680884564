/* weir's error values, and the text of any error. See also weir.h. */
#ifndef BINDINGS_BASE_ERRORS_H
#define BINDINGS_BASE_ERRORS_H

#include <lua.h>

#include "engine/scope.h"

/* Makes the metatables of errors. Call it once, before any error is made. */
void errors_open(lua_State *L);

/* Whether the value is one of weir's errors and, unless `kind` is NULL, of that kind. Never
 * raises. */
bool error_is(lua_State *L, int index, const char *kind);

/* Whether the value is the `cancelled` error that a drain raises. Never raises. */
bool error_is_drain(lua_State *L, int index);

/* Pushes the error of a task that was stopped for `reason`. */
void error_push_reason(lua_State *L, weir_reason reason);

/* Pushes a readable text for any error value, and returns it. */
const char *error_push_text(lua_State *L, int index);

#endif
