/* Cookies that outlast a transfer. libcurl parses, matches and expires them. */
#ifndef HTTP_COOKIE_JAR_H
#define HTTP_COOKIE_JAR_H

#include <curl/curl.h>
#include <lua.h>

/* () -> a jar, as scripts/types/http_driver.lua describes it */
int cookie_jar_new(lua_State *L);

/* Has the handle send and keep the cookies of the jar at `index`. The jar must stay open until the
 * handle's CURLOPT_SHARE is unset, which a reset does not do. */
void cookie_jar_attach(lua_State *L, int index, CURL *easy);

#endif
