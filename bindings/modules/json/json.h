/* The C half of weir.json. Its functions have these two upvalues. */
#ifndef JSON_JSON_H
#define JSON_JSON_H

#include <lauxlib.h>

#include "weir.h"

#define NULL_VALUE lua_upvalueindex(1)
#define ARRAY_METATABLE lua_upvalueindex(2)

enum { MAX_NESTING = 2048 };

/* (text) -> the value; or nil, the cause, the line and the column */
int decode_text(lua_State *L);

/* (value [, options]) -> the text */
int encode_value(lua_State *L);

#endif
