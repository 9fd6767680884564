/* Encodings and lines. scripts/types/fs_driver.lua describes the functions. */
#ifndef FS_TEXT_H
#define FS_TEXT_H

#include <lua.h>

int text_converter(lua_State *L);
int text_decode(lua_State *L);
int text_line(lua_State *L);
int text_whole_lines(lua_State *L);

#endif
