/* scripts/types/codec_driver.lua describes what it offers. */
#include "codec.h"

static int encode(lua_State *L, int first, codec_purpose purpose, const char *noun) {
  writer out;
  writer_open(&out, L);
  codec_write(&out, first, purpose, noun);
  lua_pushlstring(L, out.text, out.length);
  return 1;
}

static int store(lua_State *L) { return encode(L, 2, CODEC_STORE, luaL_checkstring(L, 1)); }

static int copy(lua_State *L) { return encode(L, 1, CODEC_COPY, "value"); }

static int decode(lua_State *L) {
  size_t length = 0;
  const char *bytes = lua_tolstring(L, 1, &length);
  int count = codec_read(L, bytes, length);
  if (count >= 0) return count;
  weir_push_error(L, "parse", "a stored value is damaged");
  return lua_error(L);
}

WEIR_API int luaopen_weir_driver_codec(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"store", store}, {"copy", copy}, {"decode", decode}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
