/* Checks of arguments and options. Each raises at the script's line, and calls the value `name`.
 * See also weir.h. */
#ifndef BINDINGS_BASE_CHECK_H
#define BINDINGS_BASE_CHECK_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* core.nearest(word, names) -> the name that the word is likely a typo of, or nil */
int check_nearest(lua_State *L);

/* Raises "unknown WHAT", with the nearest of `names`, a list that ends with NULL. */
int check_fail_unknown(lua_State *L, int index, const char *what, const char *const names[]);

/* The position in `names` of the string at `index`. Raises if it is not among them. */
int check_choice(lua_State *L, int index, const char *what, const char *const names[]);

/* Reads a duration as nanoseconds, or WEIR_NEVER for `math.huge`. */
int64_t check_time(lua_State *L, int index, const char *name);

/* Reads a size as bytes, or WEIR_UNBOUNDED for `math.huge`. */
int64_t check_bytes(lua_State *L, int index, const char *name);

/* Reads a whole number from `min` on, or WEIR_UNBOUNDED for `math.huge`. */
int64_t check_count(lua_State *L, int index, const char *name, int64_t min);

/* Reads a finite number that is not negative. */
double check_cost(lua_State *L, int index, const char *name);

/* Reads a rate such as "15/10s" as its amount, which is above 0 and may be infinite, and its
 * period. */
double check_window(lua_State *L, int index, const char *name, double *period_seconds);

/* Reads a rate as an amount per second, which is above 0 and may be infinite. */
double check_rate(lua_State *L, int index, const char *name);

/* Reads a number from 1 on. */
double check_burst(lua_State *L, int index);

/* Whether the value is a function or has `__call`. Never raises. */
bool is_callable(lua_State *L, int index);

/* Raises unless the value is a function or has `__call`. */
void check_callable(lua_State *L, int index, const char *name);

#endif
