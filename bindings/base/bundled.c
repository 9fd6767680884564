#include "bundled.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "descriptors.h"
#include "runtime.h"

#define DRIVER_PREFIX "weir.driver."

/* Where drivers lie, seen from the executable: in a build, and installed. */
static const char *const DRIVER_DIRECTORIES[] = {"drivers", WEIR_INSTALLED_DRIVERS};

/* What scripts can `require`. program/library.c lists the fields of the `weir` table. */
static const char *const PUBLIC_MODULES[] = {
    "weir.fs",     "weir.json", "weir.csv",    "weir.http",  "weir.threads",
    "weir.jobs",   "weir.log",  "weir.etcd",   "weir.kafka", "weir.hash",
    "weir.base64", "weir.sql",  "weir.support"};

static void push_module(lua_State *L, const char *name);

static int require_bundled(lua_State *L) {
  push_module(L, luaL_checkstring(L, 1));
  return 1;
}

static int preload_public(lua_State *L) {
  push_module(L, lua_touserdata(L, lua_upvalueindex(1)));
  return 1;
}

/* weir's own Lua sees the standard globals as they were, whatever a script has done to them. */
static void keep_environment(lua_State *L) {
  lua_createtable(L, 0, 40);
  lua_pushglobaltable(L);
  for (lua_pushnil(L); lua_next(L, -2);) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    lua_rawset(L, -5);
  }
  lua_pop(L, 1);
  lua_pushcfunction(L, require_bundled);
  lua_setfield(L, -2, "require");
  lua_rawsetp(L, LUA_REGISTRYINDEX, BUNDLED_CHUNKS);
}

/* Beside the executable if it is there; else wherever an embedding program's run path says. */
static const char *push_driver_path(lua_State *L, const char *driver) {
  char home[PATH_MAX] = "";
  size_t size = sizeof home;
  char *slash = uv_exepath(home, &size) == 0 ? strrchr(home, '/') : NULL;
  if (slash) *slash = '\0';
  for (size_t i = 0; i < sizeof DRIVER_DIRECTORIES / sizeof *DRIVER_DIRECTORIES; i++) {
    const char *path = lua_pushfstring(L, "%s/%s/weir_%s.so", home, DRIVER_DIRECTORIES[i], driver);
    if (access(path, F_OK) == 0) return path;
  }
  return lua_pushfstring(L, "weir_%s.so", driver);
}

/* The end of the message for a driver that cannot be loaded: which packages it needs. */
static const char *advice_for(lua_State *L, const char *driver) {
  static const struct {
    const char *driver, *library, *packages;
  } needs[] = {
      {"http", "libcurl and zlib", "libcurl4-openssl-dev and zlib1g-dev"},
      {"redis", "hiredis, msgpack and OpenSSL", "libhiredis-dev, libmsgpack-dev and libssl-dev"},
      {"httpd", "libmicrohttpd", "libmicrohttpd-dev"},
      {"csv", "libcsv", "libcsv-dev"},
      {"inflate", "zlib", "zlib1g-dev"},
      {"kafka", "librdkafka", "librdkafka-dev"},
      {"postgres", "libpq and OpenSSL", "libpq-dev and libssl-dev"},
      {"sodium", "libsodium", "libsodium-dev"},
      {"stamp", "libsodium", "libsodium-dev"},
      {"sqlite", "SQLite and libsodium", "libsqlite3-dev and libsodium-dev"},
  };
  for (size_t i = 0; i < sizeof needs / sizeof *needs; i++) {
    if (strcmp(driver, needs[i].driver) != 0) continue;
    return lua_pushfstring(L, "; it needs %s, both here and when weir is built (on Debian, %s)",
                           needs[i].library, needs[i].packages);
  }
  return "";
}

static void push_driver_loader(lua_State *L, const char *driver) {
  const char *entry = lua_pushfstring(L, "luaopen_weir_driver_%s", driver);
  /* It is never closed: libuv may call into it after the state has gone. */
  void *library = descriptors_load_library(push_driver_path(L, driver));
  lua_CFunction loader = NULL;
  if (library) *(void **)&loader = dlsym(library, entry);
  if (!loader) {
    const char *why = lua_pushstring(L, dlerror());
    const char *advice = why && strstr(why, strerror(EMFILE)) ? "" : advice_for(L, driver);
    weir_misuse(L, "cannot load weir's %s module: %s%s", driver, why, advice);
  }
  lua_pushcfunction(L, loader);
}

static void push_chunk(lua_State *L, const char *name) {
  const bundled_chunk *chunk = BUNDLED_CHUNKS;
  while (chunk->name && strcmp(chunk->name, name) != 0) chunk++;
  if (!chunk->name) luaL_error(L, "weir has no module '%s'", name);
  if (luaL_loadbufferx(L, (const char *)chunk->code, chunk->size, name, "b") != LUA_OK)
    lua_error(L);
  lua_rawgetp(L, LUA_REGISTRYINDEX, BUNDLED_CHUNKS);
  lua_setupvalue(L, -2, 1);
}

static void push_loader(lua_State *L, const char *name) {
  const luaL_Reg *built_in = runtime_of(L)->built_in_modules;
  while (built_in->name && strcmp(built_in->name, name) != 0) built_in++;
  if (built_in->name) {
    lua_pushcfunction(L, built_in->func);
  } else if (strncmp(name, DRIVER_PREFIX, strlen(DRIVER_PREFIX)) == 0) {
    push_driver_loader(L, name + strlen(DRIVER_PREFIX));
  } else {
    push_chunk(L, name);
  }
}

static void push_module(lua_State *L, const char *name) {
  stack_reserve(L, LUA_MINSTACK);
  shared_push(L, BUNDLED_MODULES);
  int modules = lua_gettop(L);
  if (lua_getfield(L, modules, name) == LUA_TNIL) {
    push_loader(L, name);
    lua_call(L, 0, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, modules, name);
    runtime_of(L)->hooks.module_loaded(L, name);
  }
  lua_replace(L, modules);
  lua_settop(L, modules);
}

void bundled_push_field(lua_State *L, const char *module, const char *member) {
  push_module(L, module);
  if (!member) return;
  lua_getfield(L, -1, member);
  lua_remove(L, -2);
}

/* (table, key) */
static int load_field(lua_State *L) {
  const bundled_field *field = lua_touserdata(L, lua_upvalueindex(1));
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  while (field->name && strcmp(field->name, lua_tostring(L, 2)) != 0) field++;
  if (!field->name) return 0;
  bundled_push_field(L, field->module, field->member);
  lua_pushvalue(L, 2);
  lua_pushvalue(L, -2);
  lua_rawset(L, 1);
  return 1;
}

void bundled_add_lazily(lua_State *L, const bundled_field *fields) {
  lua_createtable(L, 0, 1);
  lua_pushlightuserdata(L, (void *)fields);
  lua_pushcclosure(L, load_field, 1);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
}

/* `require`. What is loaded already needs no Lua; scripts/weir/require.lua does the rest. */
static int require_any(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  lua_settop(L, 1);
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_getfield(L, 2, name);
  if (lua_toboolean(L, -1)) return 1;
  lua_settop(L, 1);
  bundled_push_field(L, "weir.require", "load");
  lua_insert(L, 1);
  lua_callk(L, 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

void bundled_open(lua_State *L, const luaL_Reg *built_in) {
  runtime_of(L)->built_in_modules = built_in;
  lua_newtable(L);
  shared_set(L, BUNDLED_MODULES);
  keep_environment(L);
  lua_pushcfunction(L, require_bundled);
  lua_setfield(L, LUA_REGISTRYINDEX, "weir.require"); /* for modules/threads, and for tests */
  lua_register(L, "require", require_any);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  for (size_t i = 0; i < sizeof PUBLIC_MODULES / sizeof *PUBLIC_MODULES; i++) {
    lua_pushlightuserdata(L, (void *)PUBLIC_MODULES[i]);
    lua_pushcclosure(L, preload_public, 1);
    lua_setfield(L, -2, PUBLIC_MODULES[i]);
  }
  lua_pop(L, 1);
}
