#include "script_line.h"

#include <string.h>

#include "chunk_name.h"

enum { MAX_LEVEL = 250 };

bool script_owns_frame(const lua_Debug *frame) {
  return frame->what[0] != 'C' &&
         strncmp(frame->source, BUNDLED_CHUNK_PREFIX, strlen(BUNDLED_CHUNK_PREFIX)) != 0;
}

bool script_next_frame(lua_State *thread, int *level, lua_Debug *frame) {
  while (*level < MAX_LEVEL && lua_getstack(thread, (*level)++, frame)) {
    lua_getinfo(thread, "Sl", frame);
    if (script_owns_frame(frame)) return true;
  }
  return false;
}

bool script_add_line(label *to, lua_State *thread) {
  lua_Debug frame;
  int level = 0;
  if (!script_next_frame(thread, &level, &frame)) return false;
  label_add(to, "%s:%d", frame.short_src, frame.currentline);
  return true;
}
