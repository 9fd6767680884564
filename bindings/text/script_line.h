/* Finds the script's own lines in a call stack, among those of C and of weir's own Lua. */
#ifndef BINDINGS_TEXT_SCRIPT_LINE_H
#define BINDINGS_TEXT_SCRIPT_LINE_H

#include "label.h"

/* Whether a frame, after lua_getinfo with "S", runs the script's own Lua. */
bool script_owns_frame(const lua_Debug *frame);

/* Adds "file:line" of the script's innermost frame. False, with nothing added, if there is none. */
bool script_add_line(label *to, lua_State *thread);

/* Finds the script's next frame from `*level` on, and moves `*level` past it. False if there is
 * none. */
bool script_next_frame(lua_State *thread, int *level, lua_Debug *frame);

#endif
