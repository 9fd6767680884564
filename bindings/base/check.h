/* Checks of arguments and options. Each raises at the script's line, and calls the value `name`.
 * See also weir.h. */
#ifndef BINDINGS_BASE_CHECK_H
#define BINDINGS_BASE_CHECK_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* Raises "unknown WHAT", with the nearest of `names`, a list that ends with NULL. */
int check_fail_unknown(lua_State *L, int index, const char *what, const char *const names[]);

/* The position of the string at `index` in `names`. */
int check_choice(lua_State *L, int index, const char *what, const char *const names[]);

/* Nanoseconds, or WEIR_NEVER. */
int64_t check_time(lua_State *L, int index, const char *name);

/* Bytes, or WEIR_UNBOUNDED. */
int64_t check_bytes(lua_State *L, int index, const char *name);

/* A whole number from `min` on, or WEIR_UNBOUNDED for `math.huge`. */
int64_t check_count(lua_State *L, int index, const char *name, int64_t min);

/* A finite number that is not negative. */
double check_cost(lua_State *L, int index, const char *name);

/* An amount above 0 in each period; check_rate gives it per second. Both may be infinite. */
double check_window(lua_State *L, int index, const char *name, double *period_seconds);
double check_rate(lua_State *L, int index, const char *name);

/* A number from 1 on. */
double check_burst(lua_State *L, int index);

/* A function, or a value with `__call`. */
bool is_callable(lua_State *L, int index);
void check_callable(lua_State *L, int index, const char *name);

#endif
