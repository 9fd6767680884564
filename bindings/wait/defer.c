#include "defer.h"

#include "bindings/base/check.h"

/* A runner's cleanups are a ring of userdata, so that a long task can drop any of them at no cost.
 * Each holds its serial number; the ring's head holds the latest. */
enum { ACTION = 1, OLDER, NEWER, NODE_VALUES = NEWER };

static lua_Integer *push_node(lua_State *L, lua_Integer serial) {
  lua_Integer *node = lua_newuserdatauv(L, sizeof *node, NODE_VALUES);
  *node = serial;
  return node;
}

static void join(lua_State *L, int older, int newer) {
  lua_pushvalue(L, newer);
  lua_setiuservalue(L, older, NEWER);
  lua_pushvalue(L, older);
  lua_setiuservalue(L, newer, OLDER);
}

lua_Integer *defer_push_head(lua_State *L, runner *self) {
  if (self->has_cleanups) {
    runner_get(L, self, RUNNER_CLEANUPS);
    return lua_touserdata(L, -1);
  }
  lua_Integer *latest = push_node(L, 0);
  join(L, lua_gettop(L), lua_gettop(L));
  lua_pushvalue(L, -1);
  runner_set(L, self, RUNNER_CLEANUPS);
  self->has_cleanups = true;
  return latest;
}

void weir_defer(lua_State *L, int index) {
  runner *self = runner_check(L);
  index = lua_absindex(L, index);
  stack_reserve(L, 6);
  lua_Integer *serial = push_node(L, 0);
  int node = lua_gettop(L);
  int head = node + 1;
  int newest = node + 2;
  *serial = ++*defer_push_head(L, self);
  lua_getiuservalue(L, head, OLDER);
  join(L, newest, node);
  join(L, node, head);
  lua_pushvalue(L, index);
  lua_setiuservalue(L, node, ACTION);
  lua_settop(L, node);
}

void weir_undefer(lua_State *L, int index) {
  if (!lua_isuserdata(L, index)) return;
  int node = lua_absindex(L, index);
  int top = lua_gettop(L);
  if (lua_getiuservalue(L, node, OLDER) == LUA_TUSERDATA) {
    lua_getiuservalue(L, node, NEWER);
    join(L, top + 1, top + 2);
  }
  lua_settop(L, top);
  for (int value = ACTION; value <= NODE_VALUES; value++) {
    lua_pushnil(L);
    lua_setiuservalue(L, node, value);
  }
}

static int call_object(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_callk(L, 0, 0, 0, return_all);
  return 0;
}

int defer_add(lua_State *L) {
  check_callable(L, 1, "cleanup");
  lua_settop(L, 1);
  if (!lua_isfunction(L, 1)) lua_pushcclosure(L, call_object, 1); /* even if it has `__close` */
  weir_defer(L, 1);
  return 0;
}

lua_Integer defer_mark(lua_State *L, const runner *self) {
  if (!self->has_cleanups) return 0;
  runner_get(L, self, RUNNER_CLEANUPS);
  lua_Integer latest = *(lua_Integer *)lua_touserdata(L, -1);
  lua_pop(L, 1);
  return latest;
}

int defer_push_next_call(lua_State *L, lua_Integer mark) {
  int head = lua_gettop(L);
  int node = head + 1;
  lua_getiuservalue(L, head, OLDER);
  if (lua_rawequal(L, head, node)) return -1;
  if (*(lua_Integer *)lua_touserdata(L, node) <= mark) return -1;
  lua_getiuservalue(L, node, ACTION);
  weir_undefer(L, node);
  /* Lua keeps the names of metamethods interned, so this cannot raise. */
  if (luaL_getmetafield(L, -1, "__close") == LUA_TNIL) return 0;
  lua_insert(L, -2);
  return 1;
}
