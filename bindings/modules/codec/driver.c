/* scripts/types/codec_driver.lua describes what it offers. */
#include <stdint.h>
#include <zlib.h>

#include "codec.h"

/* No list of values begins so, since that is not the shortest form of its count. */
static const unsigned char SEAL[] = {0x80, 0x00};

enum { SEAL_SIZE = sizeof SEAL + sizeof(uint32_t) };

static void write_seal(unsigned char seal[SEAL_SIZE], const char *sealed, size_t length) {
  uLong sum = crc32_z(0, (const Bytef *)sealed + SEAL_SIZE, length - SEAL_SIZE);
  memcpy(seal, SEAL, sizeof SEAL);
  for (size_t i = sizeof SEAL; i < SEAL_SIZE; i++, sum >>= 8) seal[i] = (unsigned char)sum;
}

static int encode(lua_State *L, int first, codec_purpose purpose, const char *noun) {
  writer out;
  writer_open(&out, L);
  codec_write(&out, first, purpose, noun);
  lua_pushlstring(L, out.text, out.length);
  return 1;
}

static int store(lua_State *L) { return encode(L, 2, CODEC_STORE, luaL_checkstring(L, 1)); }

static int seal(lua_State *L) {
  const char *noun = luaL_checkstring(L, 1);
  writer out;
  writer_open(&out, L);
  out.length = SEAL_SIZE;
  codec_write(&out, 2, CODEC_STORE, noun);
  write_seal((unsigned char *)out.text, out.text, out.length);
  lua_pushlstring(L, out.text, out.length);
  return 1;
}

/* Two sums and no secret: it tells an accidental change, which is all that it is for. */
static int fingerprint(lua_State *L) {
  const char *noun = luaL_checkstring(L, 1);
  writer out;
  writer_open(&out, L);
  codec_write(&out, 2, CODEC_IDENTITY, noun);
  const Bytef *bytes = (const Bytef *)out.text;
  uint64_t sums = (uint64_t)crc32_z(0, bytes, out.length) << 32 | adler32_z(1, bytes, out.length);
  char text[sizeof sums];
  for (size_t i = 0; i < sizeof text; i++, sums >>= 8) text[i] = (char)sums;
  lua_pushlstring(L, text, sizeof text);
  return 1;
}

static int read_sealed(lua_State *L, const char *bytes, size_t length) {
  unsigned char expected[SEAL_SIZE];
  write_seal(expected, bytes, length);
  if (memcmp(bytes, expected, SEAL_SIZE) != 0) return -1;
  return codec_read(L, bytes + SEAL_SIZE, length - SEAL_SIZE);
}

static int copy(lua_State *L) { return encode(L, 1, CODEC_COPY, "value"); }

static int decode(lua_State *L) {
  size_t length = 0;
  const char *bytes = lua_tolstring(L, 1, &length);
  bool is_sealed = length >= SEAL_SIZE && memcmp(bytes, SEAL, sizeof SEAL) == 0;
  int count = is_sealed ? read_sealed(L, bytes, length) : codec_read(L, bytes, length);
  if (count >= 0) return count;
  weir_push_error(L, "parse", "a stored value is damaged");
  return lua_error(L);
}

WEIR_API int luaopen_weir_driver_codec(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"store", store}, {"seal", seal},     {"fingerprint", fingerprint},
      {"copy", copy},   {"decode", decode}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
