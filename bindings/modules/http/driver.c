/* The C half of weir.http. scripts/types/http_driver.lua describes what it offers. */
#include "../common/out_of_memory.h"
#include "cookie_jar.h"
#include "inflater.h"
#include "transfer.h"

static const struct {
  const char *name;
  CURLUPart part;
  unsigned flags;
} PARTS[] = {
    {"href", CURLUPART_URL, CURLU_NO_DEFAULT_PORT},
    {"scheme", CURLUPART_SCHEME, 0},
    {"host", CURLUPART_HOST, 0},
    {"port", CURLUPART_PORT, CURLU_DEFAULT_PORT},
    {"path", CURLUPART_PATH, 0},
    {"query", CURLUPART_QUERY, 0},
};

enum { PART_COUNT = sizeof PARTS / sizeof *PARTS };

static int push_parts(lua_State *L) {
  char *const *parts = lua_touserdata(L, 1);
  lua_createtable(L, 0, PART_COUNT);
  for (int i = 0; i < PART_COUNT; i++) {
    lua_pushstring(L, parts[i]);
    lua_setfield(L, -2, PARTS[i].name);
  }
  return 1;
}

static int parse_url(lua_State *L) {
  const char *text = luaL_checkstring(L, 1);
  const char *base = lua_tostring(L, 2);
  CURLU *url = curl_url();
  if (!url) return raise_out_of_memory(L);
  char *parts[PART_COUNT] = {0};
  bool valid = (!base || curl_url_set(url, CURLUPART_URL, base, 0) == CURLUE_OK) &&
               curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
  for (int i = 0; i < PART_COUNT && valid; i++)
    curl_url_get(url, PARTS[i].part, &parts[i], PARTS[i].flags);
  curl_url_cleanup(url);
  if (!valid) return 0;
  lua_pushcfunction(L, push_parts);
  lua_pushlightuserdata(L, parts);
  int status = lua_pcall(L, 1, 1, 0);
  for (int i = 0; i < PART_COUNT; i++) curl_free(parts[i]);
  return status == LUA_OK ? 1 : lua_error(L);
}

static int parse_date(lua_State *L) {
  time_t time = curl_getdate(luaL_checkstring(L, 1), NULL);
  lua_pushinteger(L, time);
  return time >= 0;
}

WEIR_API int luaopen_weir_driver_http(lua_State *L) {
  static const luaL_Reg functions[] = {{"parse_url", parse_url},
                                       {"parse_date", parse_date},
                                       {"inflater", inflater_new},
                                       {"cookie_jar", cookie_jar_new},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  transfer_register(L);
  return 1;
}
