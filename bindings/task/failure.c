#include "failure.h"

#include <string.h>

#include "bindings/base/errors.h"
#include "task.h"

failure *failure_create(lua_State *L, const label *title, uint32_t attempts) {
  failure *self = lua_newuserdatauv(L, sizeof *self + title->length + 1, FAILURE_VALUES);
  *self = (failure){.attempts = attempts, .seen = true};
  memcpy(self->title, title->text, title->length + 1);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, FAILURE_ERROR);
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, -2, FAILURE_TRACEBACK);
  return self;
}

static int create_memory_failure(lua_State *L) {
  weir_push_error(L, "memory", "not enough memory; --memory sets the cap");
  lua_pushnil(L);
  failure_create(L, &(label){.length = 1, .text = "?"}, 1);
  return 1;
}

void failures_open(lua_State *L) {
  lua_pushcfunction(L, create_memory_failure);
  lua_call(L, 0, 1);
  shared_set(L, MEMORY_FAILURE);
}

void failure_push_error(lua_State *L, int index) { lua_getiuservalue(L, index, FAILURE_ERROR); }

void failure_push_memory_error(lua_State *L) {
  shared_push(L, MEMORY_FAILURE);
  failure_push_error(L, -1);
  lua_remove(L, -2);
}

const char *failure_title(lua_State *L, int index) {
  return ((const failure *)lua_touserdata(L, index))->title;
}

void failure_push_own_traceback(lua_State *L, int index) {
  lua_getiuservalue(L, index, FAILURE_TRACEBACK);
}

void failure_push_traceback(lua_State *L, int index) {
  if (lua_getiuservalue(L, index, FAILURE_TRACEBACK) == LUA_TSTRING) return;
  lua_pop(L, 1);
  lua_pushliteral(L, "stack traceback:");
}

void failure_push_skipped(lua_State *L, int handle) {
  lua_getiuservalue(L, handle, TASK_FIRST_VALUE);
  const failure *cause = lua_touserdata(L, -1);
  failure_push_error(L, -1);
  int error = lua_gettop(L);
  const char *text = error_push_text(L, error);
  /* Down a line of skips the message stays that of the first, so that it does not grow. */
  if (error_is(L, error, "skipped")) {
    weir_push_error(L, "skipped", "%s", text);
  } else {
    weir_push_error(L, "skipped", "skipped, because %s failed: %s", cause->title, text);
  }
  lua_pushvalue(L, error);
  lua_setfield(L, -2, "cause");
}

void failure_push_entry(lua_State *L, int index) {
  const failure *self = lua_touserdata(L, index);
  lua_createtable(L, 0, 3);
  if (lua_getiuservalue(L, index, FAILURE_NAME) != LUA_TSTRING) {
    lua_pop(L, 1);
    lua_pushstring(L, self->title);
  }
  lua_setfield(L, -2, "name");
  failure_push_error(L, index);
  lua_setfield(L, -2, "error");
  lua_pushinteger(L, self->attempts);
  lua_setfield(L, -2, "attempts");
}
