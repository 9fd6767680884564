/* Compiles weir's own Lua into a C file, so that start-up parses and opens nothing. Any other file
 * becomes a module that is its text, and so does Lua for another program, in a folder `server`.
 * usage: bundle OUTPUT.c MODULE FILE [MODULE FILE ...] */
#include <lauxlib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/text/chunk_name.h"

static int write_bytes(lua_State *L, const void *bytes, size_t size, void *out) {
  (void)L;
  for (size_t i = 0; i < size; i++) {
    fprintf(out, i % 24 ? "%d," : "\n%d,", ((const unsigned char *)bytes)[i]);
  }
  return 0;
}

static const char *read_piece(lua_State *L, void *file, size_t *size) {
  static char piece[BUFSIZ];
  (void)L;
  *size = fread(piece, 1, sizeof piece, file);
  return piece;
}

static int push_text(lua_State *L, FILE *file, const char *name) {
  luaL_Buffer source;
  luaL_buffinit(L, &source);
  luaL_addstring(&source, "return [========[\n");
  for (int byte; (byte = getc(file)) != EOF;) luaL_addchar(&source, (char)byte);
  luaL_addstring(&source, "]========]");
  luaL_pushresult(&source);
  return luaL_loadbuffer(L, lua_tostring(L, -1), lua_rawlen(L, -1), name);
}

static bool compile(lua_State *L, const char *module, const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) {
    perror(path);
    return false;
  }
  const char *name = lua_pushfstring(L, BUNDLED_CHUNK_PREFIX "%s", module);
  bool is_lua = strcmp(strrchr(path, '.'), ".lua") == 0 && !strstr(module, ".lua");
  int status = is_lua ? lua_load(L, read_piece, file, name, "t") : push_text(L, file, name);
  fclose(file);
  if (status != LUA_OK) fprintf(stderr, "%s: %s\n", path, lua_tostring(L, -1));
  return status == LUA_OK;
}

static bool write_all(lua_State *L, FILE *out, int count, char **pairs) {
  fputs("#include \"bindings/base/bundled.h\"\n", out);
  for (int i = 0; i + 1 < count; i += 2) {
    if (!compile(L, pairs[i], pairs[i + 1])) return false;
    fprintf(out, "static const unsigned char code%d[] = {", i);
    lua_dump(L, write_bytes, out, 0);
    fputs("};\n", out);
    lua_settop(L, 0);
  }
  fputs("const bundled_chunk BUNDLED_CHUNKS[] = {\n", out);
  for (int i = 0; i + 1 < count; i += 2) {
    fprintf(out, "{\"%s\", code%d, sizeof code%d},\n", pairs[i], i, i);
  }
  fputs("{NULL, NULL, 0}};\n", out);
  return true;
}

int main(int argc, char **argv) {
  FILE *out = argc > 1 ? fopen(argv[1], "w") : NULL;
  if (!out) return EXIT_FAILURE;
  lua_State *L = luaL_newstate();
  bool written = L && write_all(L, out, argc - 2, argv + 2);
  if (L) lua_close(L);
  if (fclose(out) == 0 && written) return EXIT_SUCCESS;
  remove(argv[1]);
  return EXIT_FAILURE;
}
