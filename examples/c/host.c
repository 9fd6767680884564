/* A program that embeds weir, and gives its script a function of its own.
 *   cc host.c $(pkg-config --cflags --libs weir) -o host */
#include <lauxlib.h>
#include <signal.h>
#include <weir.h>

static const char SCRIPT[] =
    "local weir, report = require 'weir', ...\n"
    "for _, text in ipairs(weir.map({ 'uname', 'id' }, weir.capture)) do report(#text > 0) end";

static int report(lua_State *L) {
  int *successes = lua_touserdata(L, lua_upvalueindex(1));
  *successes += lua_toboolean(L, 1);
  return 0;
}

/* Returns the main task's function and its one argument. */
static int load(lua_State *L) {
  if (luaL_loadstring(L, SCRIPT) != LUA_OK) return lua_error(L);
  lua_pushvalue(L, 1);
  lua_pushcclosure(L, report, 1);
  return 2;
}

int main(void) {
  static const char *const options[] = {"--memory", "32M", "-j", "2", NULL};
  int successes = 0;
  signal(SIGPIPE, SIG_IGN);
  int status = weir_run(options, load, &successes);
  printf("%d commands had something to say\n", successes);
  return status;
}
