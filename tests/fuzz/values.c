/* For libFuzzer: any bytes decode or are refused, and what decodes has an encoding that decodes. */
#include <lualib.h>
#include <stdint.h>
#include <stdlib.h>

#include "bindings/modules/codec/codec.h"
#include "bindings/modules/common/private.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

const char weir_api_version_1 = 0;

int weir_misuse(lua_State *L, const char *format, ...) { return luaL_error(L, "%s", format); }

/* Stands for the modules that have weir's own metatables. */
static const char MODULES[] =
    "local any = setmetatable({}, { __index = function(t) return t end })\n"
    "return function() return any end";

static int round_trip(lua_State *L) {
  const uint8_t *bytes = lua_touserdata(L, 1);
  size_t length = (size_t)lua_tointeger(L, 2);
  lua_settop(L, 0);
  int count = codec_read(L, bytes, length);
  if (lua_gettop(L) != (count < 0 ? 0 : count)) abort();
  if (count < 0) return 0;
  writer out;
  writer_open(&out, L);
  codec_write(&out, 1, CODEC_IDENTITY, "value");
  if (codec_read(L, out.text, out.length) != count) abort();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  static lua_State *L;
  if (!L) {
    L = luaL_newstate();
    luaL_openlibs(L);
    if (luaL_dostring(L, MODULES)) abort();
    lua_setfield(L, LUA_REGISTRYINDEX, PRIVATE_REQUIRE);
  }
  lua_pushcfunction(L, round_trip);
  lua_pushlightuserdata(L, (void *)bytes);
  lua_pushinteger(L, (lua_Integer)length);
  lua_pcall(L, 2, 0, 0); /* the stand-in metatables cannot be stored */
  lua_settop(L, 0);
  return 0;
}
