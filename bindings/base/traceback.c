#include "traceback.h"

#include <string.h>

#include "bindings/text/script_line.h"
#include "errors.h"

enum { MAX_FRAMES = 20 };

static const char AWAITED[] = "\nawaited at:";

static void add_frames(luaL_Buffer *text, lua_State *L, const char *heading) {
  lua_Debug frame;
  int level = 0;
  for (int count = 0; script_next_frame(L, &level, &frame); count++) {
    if (count == 0) luaL_addstring(text, heading);
    if (count == MAX_FRAMES) {
      luaL_addstring(text, "\n\t...");
      return;
    }
    lua_getinfo(L, "n", &frame);
    lua_pushfstring(L, "\n\t%s:%d: in ", frame.short_src, frame.currentline);
    luaL_addvalue(text);
    if (frame.what[0] == 'm') {
      lua_pushliteral(L, "main chunk");
    } else if (frame.name && strcmp(frame.name, "?") != 0) {
      lua_pushfstring(L, "function '%s'", frame.name);
    } else {
      lua_pushfstring(L, "function <%s:%d>", frame.short_src, frame.linedefined);
    }
    luaL_addvalue(text);
  }
}

/* (the traceback in the task that first raised it, or nil) */
static int build(lua_State *L) {
  const char *origin = lua_tostring(L, 1);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  if (origin) {
    /* Only the first and the latest task, or a long line of awaits would be quadratic. */
    const char *end = strstr(origin, AWAITED);
    luaL_addlstring(&text, origin, end ? (size_t)(end - origin) : strlen(origin));
  } else {
    luaL_addstring(&text, "stack traceback:");
  }
  bool has_frames = origin && strchr(origin, '\n');
  add_frames(&text, L, has_frames ? AWAITED : "");
  luaL_pushresult(&text);
  return 1;
}

/* Pops an error and its traceback. */
static void keep(lua_State *L, runner *self, error_origin origin) {
  runner_set(L, self, RUNNER_TRACEBACK);
  runner_set(L, self, RUNNER_ERROR);
  self->origin = (uint8_t)origin;
}

static bool is_kept(lua_State *L, runner *self, int index) {
  if (!self || self->origin == NO_ERROR_KEPT) return false;
  index = lua_absindex(L, index);
  runner_get(L, self, RUNNER_ERROR);
  bool same = lua_rawequal(L, index, -1);
  lua_pop(L, 1);
  return same;
}

int traceback_handler(lua_State *L) {
  runner *self = runtime_of(L)->current;
  if (!self) return 1;
  error_origin origin = is_kept(L, self, 1) ? self->origin : NO_ERROR_KEPT;
  if (origin == ERROR_PASSED_ON) return 1;
  if (self->fiber.scope->cancelled && error_is(L, 1, "cancelled")) return 1; /* no failure */
  lua_pushvalue(L, 1);
  if (origin == ERROR_DELIVERED) {
    runner_get(L, self, RUNNER_TRACEBACK);
  } else {
    lua_pushnil(L);
    self->error_is_old = false;
  }
  if (!runtime_try(L, build, 1, 1)) lua_pushnil(L);
  keep(L, self, ERROR_RAISED);
  return 1;
}

void traceback_push(lua_State *L, int index) {
  runner *self = runtime_of(L)->current;
  if (is_kept(L, self, index)) {
    runner_get(L, self, RUNNER_TRACEBACK);
  } else {
    lua_pushnil(L);
  }
}

static void keep_copy(lua_State *L, runner *self, error_origin origin) {
  lua_pushvalue(L, -2);
  lua_insert(L, -2);
  keep(L, self, origin);
}

void traceback_deliver(lua_State *L) {
  runner *self = runtime_of(L)->current;
  if (!self) {
    lua_pop(L, 1);
    return;
  }
  keep_copy(L, self, ERROR_DELIVERED);
  self->error_is_old = true;
}

int traceback_rethrow(lua_State *L) {
  keep_copy(L, runtime_of(L)->current, lua_isnil(L, -1) ? NO_ERROR_KEPT : ERROR_PASSED_ON);
  return lua_error(L);
}

WEIR_OUT_OF_LINE void traceback_forget(lua_State *L, runner *self) {
  lua_pushnil(L);
  lua_pushnil(L);
  keep(L, self, NO_ERROR_KEPT);
  self->error_is_old = false;
}
