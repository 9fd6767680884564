/* A module that runs cancellable work on the thread pool.
 * primes.count(n) counts the primes up to n.
 *   cc -shared -fPIC $(pkg-config --cflags weir) primes.c -o primes.so */
#include <lauxlib.h>
#include <weir.h>

typedef struct tally {
  lua_Integer last, found;
} tally;

static bool is_prime(lua_Integer n) {
  for (lua_Integer divisor = 2; divisor <= n / divisor; divisor++) {
    if (n % divisor == 0) return false;
  }
  return true;
}

/* On another thread, so no Lua here. */
static void search(void *data) {
  tally *self = data;
  for (lua_Integer n = 2; n <= self->last && !weir_work_cancelled(); n++)
    self->found += is_prime(n);
}

/* The continuation. It is not called if the task was cancelled. */
static int searched(lua_State *L) {
  const tally *self = lua_touserdata(L, -1);
  lua_pushinteger(L, self->found);
  return 1;
}

static int count(lua_State *L) {
  lua_Integer last = luaL_checkinteger(L, 1);
  tally *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (tally){.last = last};
  return weir_work(L, "a count of primes", search, self, searched);
}

WEIR_API int luaopen_primes(lua_State *L) {
  static const luaL_Reg functions[] = {{"count", count}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
