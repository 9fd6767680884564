/* The progress lines' place on the terminal: below all other output, and wiped before any more.
 *
 * The cursor rests at their beginning. So wiping them works however a resize has rewrapped them,
 * and no mode of the terminal is ever left changed. The state is the process's, as the terminal is.
 */
#ifndef BINDINGS_CONSOLE_SCREEN_H
#define BINDINGS_CONSOLE_SCREEN_H

#include "bindings/base/runtime.h"
#include "standard.h"

/* True if this runtime draws the lines. */
bool screen_open(lua_State *L);

/* Call it before writing this text for the script. */
void screen_before_write(const standard_stream *stream, const char *text, size_t length);

/* Call it before writing whole lines to stderr. */
void screen_clear(void);

/* Draws them again, if they have been wiped and may be. */
void screen_restore(void);

/* Wipes them for good. */
void screen_close(const runtime *rt);

int screen_size(lua_State *L); /* core.screen_size() -> columns, rows; or nothing */
int screen_show(lua_State *L); /* core.screen_show(text) */
int screen_lend(lua_State *L); /* core.screen_lend(1 or -1): while a child has the terminal */

#endif
