/* Inflates a body with zlib. libcurl's own decoding would take a stream that is cut off for a whole
 * one, refuse a second gzip member, and buffer without a bound while a transfer is paused. */
#ifndef HTTP_INFLATER_H
#define HTTP_INFLATER_H

#include <lua.h>

/* (allows_raw) -> an inflater, as scripts/types/http_driver.lua describes it */
int inflater_new(lua_State *L);

#endif
