/* The progress lines' place on the terminal: below all other output, and cleared before any
 * more.
 *
 * The cursor rests at their beginning. So clearing them works however a resize has rewrapped
 * them, and no mode of the terminal is ever left changed. The state is the process's, as the
 * terminal is. */
#ifndef BINDINGS_CONSOLE_SCREEN_H
#define BINDINGS_CONSOLE_SCREEN_H

#include "bindings/base/runtime.h"
#include "standard.h"

/* Takes the terminal for this runtime if it may show progress, and returns whether it has. */
bool screen_open(lua_State *L);

/* Clears the progress lines if this text of the script's would land on them. */
void screen_before_write(const standard_stream *stream, const char *text, size_t length);

/* Clears the progress lines. Call it before writing whole lines to stderr. */
void screen_clear(void);

/* Draws the progress lines again, if they were cleared and nothing is in their way. */
void screen_restore(void);

/* Clears the progress lines for good, if this runtime draws them. */
void screen_close(const runtime *rt);

/* core.screen_size() -> columns, rows; or nothing */
int screen_size(lua_State *L);

/* core.screen_show(text) */
int screen_show(lua_State *L);

/* core.screen_lend(1 or -1): while a child has the terminal */
int screen_lend(lua_State *L);

#endif
