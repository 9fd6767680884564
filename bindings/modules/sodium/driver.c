/* scripts/types/sodium_driver.lua describes what it offers. */
#include <lauxlib.h>
#include <sodium.h>
#include <string.h>

#include "../common/object.h"
#include "weir.h"

#define BASE64_SPACE " \t\r\n"

enum { DIGEST_SIZE = crypto_hash_sha256_BYTES, BASE64 = sodium_base64_VARIANT_ORIGINAL };

typedef struct bytes {
  const unsigned char *data;
  size_t length;
} bytes;

static bytes check_bytes(lua_State *L, int index) {
  bytes text;
  text.data = (const unsigned char *)luaL_checklstring(L, index, &text.length);
  return text;
}

static int push_digest(lua_State *L, const unsigned char *digest, bool raw) {
  char hex[2 * DIGEST_SIZE + 1];
  if (raw) {
    lua_pushlstring(L, (const char *)digest, DIGEST_SIZE);
  } else {
    lua_pushstring(L, sodium_bin2hex(hex, sizeof hex, digest, DIGEST_SIZE));
  }
  return 1;
}

/* (text, raw) */
static int sha256(lua_State *L) {
  bytes text = check_bytes(L, 1);
  unsigned char digest[DIGEST_SIZE];
  crypto_hash_sha256(digest, text.data, text.length);
  return push_digest(L, digest, lua_toboolean(L, 2));
}

/* (key, text, raw). libsodium's single call takes only keys of 32 bytes. */
static int hmac(lua_State *L) {
  bytes key = check_bytes(L, 1);
  bytes text = check_bytes(L, 2);
  unsigned char digest[DIGEST_SIZE];
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, key.data, key.length);
  crypto_auth_hmacsha256_update(&state, text.data, text.length);
  crypto_auth_hmacsha256_final(&state, digest);
  return push_digest(L, digest, lua_toboolean(L, 3));
}

/* A userdata. Its chunk lies on the stack of the waiting function. */
typedef struct hasher {
  crypto_hash_sha256_state state;
  bytes chunk;
} hasher;

static void update_on_pool(void *data) {
  hasher *self = data;
  crypto_hash_sha256_update(&self->state, self->chunk.data, self->chunk.length);
}

static int updated(lua_State *L) {
  (void)L;
  return 0;
}

/* (hasher, chunk) */
static int hasher_update(lua_State *L) {
  hasher *self = lua_touserdata(L, 1);
  self->chunk = check_bytes(L, 2);
  return weir_work(L, "a hash", update_on_pool, self, updated);
}

/* (hasher, raw) */
static int hasher_finish(lua_State *L) {
  hasher *self = lua_touserdata(L, 1);
  unsigned char digest[DIGEST_SIZE];
  crypto_hash_sha256_final(&self->state, digest);
  return push_digest(L, digest, lua_toboolean(L, 2));
}

static int hasher_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"update", hasher_update}, {"finish", hasher_finish}, {NULL, NULL}};
  hasher *self = lua_newuserdatauv(L, sizeof *self, 0);
  crypto_hash_sha256_init(&self->state);
  set_methods(L, methods);
  return 1;
}

/* (bytes) */
static int to_base64(lua_State *L) {
  bytes given = check_bytes(L, 1);
  size_t size = sodium_base64_encoded_len(given.length, BASE64);
  char *text = lua_newuserdatauv(L, size, 0);
  lua_pushlstring(L, sodium_bin2base64(text, size, given.data, given.length, BASE64), size - 1);
  return 1;
}

/* (text) */
static int from_base64(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  /* libsodium 1.0.18 would skip a NUL, and take a byte above 127 for a digit. */
  size_t usable = strspn(
      text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=" BASE64_SPACE);
  const char *end = text + usable;
  if (usable == length) {
    size_t size = length / 4 * 3 + 2;
    unsigned char *decoded = lua_newuserdatauv(L, size, 0);
    int status = sodium_base642bin(decoded, size, text, length, BASE64_SPACE, &size, &end, BASE64);
    if (status == 0 && end == text + length) {
      lua_pushlstring(L, (const char *)decoded, size);
      return 1;
    }
  }
  lua_pushnil(L);
  lua_pushinteger(L, end - text + 1);
  return 2;
}

WEIR_API int luaopen_weir_driver_sodium(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"sha256", sha256},           {"hmac", hmac},
      {"hasher", hasher_new},       {"to_base64", to_base64},
      {"from_base64", from_base64}, {NULL, NULL},
  };
  if (sodium_init() < 0) return luaL_error(L, "cannot start libsodium");
  luaL_newlib(L, functions);
  return 1;
}
