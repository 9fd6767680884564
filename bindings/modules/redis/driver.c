/* scripts/types/redis_driver.lua describes what it offers. */
#include <lauxlib.h>
#include <netdb.h>

#include "connection.h"
#include "messages.h"
#include "tls.h"
#include "weir.h"

enum { MAX_ADDRESSES = 4, ADDRESS_SIZE = 64 };

typedef struct look_up {
  const char *host;
  int flags, status, count;
  char addresses[MAX_ADDRESSES][ADDRESS_SIZE];
} look_up;

static void find_addresses(void *data) {
  look_up *self = data;
  struct addrinfo *found = NULL;
  const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = self->flags};
  self->status = getaddrinfo(self->host, NULL, &hints, &found);
  if (self->status != 0) return;
  for (struct addrinfo *each = found; each && self->count < MAX_ADDRESSES; each = each->ai_next) {
    char *text = self->addresses[self->count];
    self->count += getnameinfo(each->ai_addr, each->ai_addrlen, text, ADDRESS_SIZE, NULL, 0,
                               NI_NUMERICHOST) == 0;
  }
  freeaddrinfo(found);
}

static int resolved(lua_State *L) {
  const look_up *self = lua_touserdata(L, -1);
  if (self->status != 0) {
    lua_pushnil(L);
    lua_pushstring(L, gai_strerror(self->status));
    return 2;
  }
  lua_createtable(L, self->count, 0);
  for (int i = 0; i < self->count; i++) {
    lua_pushstring(L, self->addresses[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int resolve(lua_State *L) {
  look_up *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (look_up){.host = luaL_checkstring(L, 1), .flags = AI_NUMERICHOST};
  find_addresses(self);
  self->flags = 0;
  return self->status == 0 ? resolved(L)
                           : weir_work(L, "a host's address", find_addresses, self, resolved);
}

WEIR_API int luaopen_weir_driver_redis(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"connection", connection_new},
      {"resolve", resolve},
      {"pack", messages_pack},
      {"unpack", messages_unpack},
      {"tls_settings", tls_settings_new},
      {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
