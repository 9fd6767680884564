#include "cookie_jar.h"

#include <string.h>

#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "weir.h"

enum { EMPTY_JAR_SIZE = 3 << 10 };

void cookie_jar_attach(lua_State *L, int index, CURL *easy) {
  curl_easy_setopt(easy, CURLOPT_SHARE, *(CURLSH **)lua_touserdata(L, index));
  curl_easy_setopt(easy, CURLOPT_COOKIEFILE, ""); /* reads no file, but turns cookies on */
}

/* Each line has a cookie's fields with tabs between them, and its value last. */
static int push_values(lua_State *L) {
  lua_Integer count = 0;
  lua_newtable(L);
  for (const struct curl_slist *line = lua_touserdata(L, 1); line; line = line->next) {
    lua_pushstring(L, strrchr(line->data, '\t') + 1);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

static int jar_values(lua_State *L) {
  CURL *easy = curl_easy_init();
  if (!easy) return raise_out_of_memory(L);
  struct curl_slist *lines = NULL;
  curl_easy_setopt(easy, CURLOPT_SHARE, *(CURLSH **)lua_touserdata(L, 1));
  curl_easy_getinfo(easy, CURLINFO_COOKIELIST, &lines);
  curl_easy_cleanup(easy);
  lua_pushcfunction(L, push_values);
  lua_pushlightuserdata(L, lines);
  int status = lua_pcall(L, 1, 1, 0);
  curl_slist_free_all(lines);
  return status == LUA_OK ? 1 : lua_error(L);
}

/* libcurl refuses while a transfer has the jar, and then the finalizer comes back to it. */
static int jar_close(lua_State *L) {
  CURLSH **share = lua_touserdata(L, 1);
  if (!*share || curl_share_cleanup(*share) != CURLSHE_OK) return 0;
  *share = NULL;
  weir_refund(L, EMPTY_JAR_SIZE);
  return 0;
}

int cookie_jar_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"values", jar_values}, {"close", jar_close}, {"__gc", jar_close}, {NULL, NULL}};
  CURLSH **share = lua_newuserdatauv(L, sizeof *share, 0);
  *share = NULL;
  set_methods(L, methods);
  if (!weir_charge(L, EMPTY_JAR_SIZE)) return raise_out_of_memory(L);
  *share = curl_share_init();
  if (!*share) weir_refund(L, EMPTY_JAR_SIZE);
  if (!*share || curl_share_setopt(*share, CURLSHOPT_SHARE, CURL_LOCK_DATA_COOKIE) != CURLSHE_OK)
    return raise_out_of_memory(L);
  return 1;
}
