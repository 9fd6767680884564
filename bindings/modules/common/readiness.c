#include "readiness.h"

#include <string.h>

static int return_nothing(lua_State *L) {
  (void)L;
  return 0;
}

/* (label, descriptor, events) */
static int wait(lua_State *L) {
  return weir_wait_fd(L, lua_touserdata(L, 1), (int)lua_tointeger(L, 2), (int)lua_tointeger(L, 3),
                      return_nothing);
}

/* Of the errors of a wait, only the failure to watch has a code. */
static int wait_ended(lua_State *L, int status, lua_KContext continuation) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a context is Lua's way to carry a pointer
  if (status == LUA_OK || status == LUA_YIELD) return ((lua_CFunction)continuation)(L);
  int error = lua_gettop(L);
  lua_pushnil(L);
  if (!lua_istable(L, error) || lua_getfield(L, error, "code") == LUA_TNIL) {
    lua_settop(L, error);
    return lua_error(L);
  }
  lua_getfield(L, error, "message");
  lua_pushstring(L, strrchr(lua_tostring(L, -1), ':') + strlen(": "));
  lua_remove(L, -2);
  return 3;
}

int readiness_wait(lua_State *L, const char *label, int fd, int events,
                   lua_CFunction continuation) {
  lua_KContext context = (lua_KContext)continuation;
  lua_pushcfunction(L, wait);
  lua_pushlightuserdata(L, (void *)label);
  lua_pushinteger(L, fd);
  lua_pushinteger(L, events);
  return wait_ended(L, lua_pcallk(L, 3, 0, 0, context, wait_ended), context);
}
