/* Makes rows of whole lines of text. */
#ifndef CSV_PARSER_H
#define CSV_PARSER_H

#include <lua.h>

/* driver.parser: returns a parser, as scripts/types/csv_driver.lua describes it. */
int parser_new(lua_State *L);

#endif
