/* Encodings and lines. scripts/types/fs_driver.lua describes the functions. */
#ifndef FS_TEXT_H
#define FS_TEXT_H

#include <lua.h>

/* driver.converter: opens a converter from an encoding to UTF-8, for text that comes in pieces. */
int text_converter(lua_State *L);

/* driver.decode: converts a whole text to UTF-8, and also returns the bytes that are left. */
int text_decode(lua_State *L);

/* driver.line: returns the line at an offset, and the offset after its ending. */
int text_line(lua_State *L);

/* driver.whole_lines: returns how many bytes at the start of a text are whole lines. */
int text_whole_lines(lua_State *L);

#endif
