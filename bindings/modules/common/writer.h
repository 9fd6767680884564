/* Builds a string while a walk over tables uses the top of the stack, which a luaL_Buffer needs. */
#ifndef MODULES_WRITER_H
#define MODULES_WRITER_H

#include <lua.h>
#include <string.h>

typedef struct writer {
  lua_State *L;
  int slot; /* of the stack, for the userdata that the text moves to */
  char *text;
  size_t length, capacity;
  char first[512];
} writer;

/* Begins an empty text. It pushes a value, which must stay where it is while `out` is in use. */
static inline void writer_open(writer *out, lua_State *L) {
  lua_pushnil(L);
  out->L = L;
  out->slot = lua_gettop(L);
  out->text = out->first;
  out->length = 0;
  out->capacity = sizeof out->first;
}

/* Appends the bytes. Raises if there is no memory. */
static inline void put(writer *out, const void *bytes, size_t count) {
  if (count > out->capacity - out->length) {
    out->capacity = 2 * out->length + count + sizeof out->first;
    out->text = memcpy(lua_newuserdatauv(out->L, out->capacity, 0), out->text, out->length);
    lua_replace(out->L, out->slot);
  }
  memcpy(out->text + out->length, bytes, count);
  out->length += count;
}

#endif
