#include "program.h"

#include <limits.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/base/bundled.h"
#include "bindings/base/runtime.h"
#include "bindings/record/code.h"

static void set_arg(lua_State *L, const program *self) {
  int zero = self->script < self->argc ? self->script : 0;
  lua_createtable(L, self->argc - zero - 1, zero + 1);
  for (int i = 0; i < self->argc; i++) {
    lua_pushstring(L, self->argv[i]);
    lua_rawseti(L, -2, i - zero);
  }
  lua_setglobal(L, "arg");
}

/* Has `require` look first beside the script, or beside the file that it is a link to. */
static void search_beside(lua_State *L, const char *script) {
  char home[PATH_MAX];
  /* A search path has no way to quote these two. */
  if (!realpath(script, home) || strpbrk(home, ";?")) return;
  *strrchr(home, '/') = '\0';
  lua_getglobal(L, LUA_LOADLIBNAME);
  lua_getfield(L, -1, "path");
  lua_pushfstring(L, "%s/?.lua;%s/?/init.lua;%s", home, home, lua_tostring(L, -1));
  lua_setfield(L, -3, "path");
  lua_getfield(L, -2, "cpath");
  lua_pushfstring(L, "%s/?.so;%s", home, lua_tostring(L, -1));
  lua_setfield(L, -4, "cpath");
  lua_pop(L, 3);
}

static void load_script(lua_State *L, const char *script) {
  if (strcmp(script, "state") == 0 || strcmp(script, "jobs") == 0 || strcmp(script, "each") == 0) {
    bundled_push_field(L, lua_pushfstring(L, "weir.commands.%s", script), "main");
    lua_remove(L, -2);
    return;
  }
  bool from_stdin = strcmp(script, "-") == 0;
  int status = luaL_loadfile(L, from_stdin ? NULL : script);
  if (status == LUA_ERRFILE) runtime_of(L)->exit_status = BAD_COMMAND_LINE;
  if (status != LUA_OK) lua_error(L);
  if (!from_stdin) search_beside(L, script);
}

/* The upvalues are the chunks, and the stack is the arguments of the last. */
static int run_chunks_from(lua_State *L, int status, lua_KContext position) {
  (void)status;
  for (; !lua_isnone(L, lua_upvalueindex((int)position)); position++) {
    bool last = lua_isnone(L, lua_upvalueindex((int)position + 1));
    lua_pushvalue(L, lua_upvalueindex((int)position));
    if (last) lua_insert(L, 1);
    lua_callk(L, last ? lua_gettop(L) - 1 : 0, 0, position + 1, run_chunks_from);
  }
  return 0;
}

static int run_chunks(lua_State *L) { return run_chunks_from(L, LUA_OK, 1); }

int program_load(lua_State *L) {
  const program *self = lua_touserdata(L, 1);
  lua_settop(L, 0);
  stack_reserve(L, self->argc + LUA_MINSTACK);
  set_arg(L, self);
  if (self->chunk_count > 0) {
    bundled_push_field(L, "weir", NULL);
    lua_setglobal(L, "weir");
  }
  for (int i = 0; i < self->chunk_count; i++) {
    const char *code = self->chunks[i];
    if (luaL_loadbuffer(L, code, strlen(code), "=(command line)") != LUA_OK) lua_error(L);
  }
  if (self->script < self->argc) load_script(L, self->argv[self->script]);
  for (int chunk = 1; chunk <= lua_gettop(L); chunk++) code_note_chunk(L, chunk);
  lua_pushcclosure(L, run_chunks, lua_gettop(L));
  for (int i = self->script + 1; i < self->argc; i++) lua_pushstring(L, self->argv[i]);
  return lua_gettop(L);
}
