#include "text.h"

#include <errno.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>

#include "../common/error_code.h"
#include "../common/line_end.h"
#include "../common/object.h"

/* No encoding makes more than this of one character. */
enum { MAX_CHARACTER = 64 };

static int converter_collect(lua_State *L) {
  iconv_t *converter = lua_touserdata(L, 1);
  if (*converter) iconv_close(*converter);
  *converter = NULL;
  return 0;
}

/* (converter, bytes or nil) */
static int converter_convert(lua_State *L) {
  const iconv_t *converter = lua_touserdata(L, 1);
  size_t left = 0;
  char *input = (char *)lua_tolstring(L, 2, &left);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  int error = E2BIG;
  while (error == E2BIG) {
    size_t room = left + MAX_CHARACTER;
    char *start = luaL_prepbuffsize(&text, room);
    char *output = start;
    error = iconv(*converter, &input, &left, &output, &room) == (size_t)-1 ? errno : 0;
    luaL_addsize(&text, (size_t)(output - start));
  }
  luaL_pushresult(&text);
  lua_pushlstring(L, input, left);
  lua_pushboolean(L, error == EILSEQ);
  return 3;
}

int text_converter(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"convert", converter_convert}, {"__gc", converter_collect}, {NULL, NULL}};
  const char *encoding = luaL_checkstring(L, 1);
  iconv_t *converter = lua_newuserdatauv(L, sizeof *converter, 0);
  *converter = NULL;
  set_methods(L, methods);
  iconv_t opened = iconv_open("UTF-8", encoding);
  if ((intptr_t)opened != -1) {
    *converter = opened;
    return 1;
  }
  int error = errno;
  lua_pushnil(L);
  push_error_code(L, error);
  return 3;
}

int text_decode(lua_State *L) {
  if (text_converter(L) != 1) return luaL_error(L, "cannot decode %s", lua_tostring(L, 1));
  lua_replace(L, 1);
  return converter_convert(L);
}

int text_line(lua_State *L) {
  size_t length = 0;
  const char *text = lua_tolstring(L, 1, &length);
  const char *at = text + lua_tointeger(L, 2);
  const char *end = text + length;
  const char *separator = lua_tostring(L, 3);
  if (at >= end) return 0;
  const char *stop = separator ? memchr(at, *separator, (size_t)(end - at)) : line_end(at, end);
  if (!stop) stop = end;
  lua_pushlstring(L, at, (size_t)(stop - at));
  size_t ending = separator ? stop < end : line_ending_length(stop);
  lua_pushinteger(L, stop + ending - text);
  return 2;
}

int text_whole_lines(lua_State *L) {
  size_t length = 0;
  const char *text = lua_tolstring(L, 1, &length);
  const char *separator = lua_tostring(L, 2);
  if (separator) {
    while (length > 0 && text[length - 1] != *separator) length--;
  } else {
    /* The last two CRs may be the beginning of a longer ending. */
    for (int i = 0; i < 2 && length > 0 && text[length - 1] == '\r'; i++) length--;
    while (length > 0 && text[length - 1] != '\n' && text[length - 1] != '\r') length--;
  }
  lua_pushinteger(L, (lua_Integer)length);
  return 1;
}
