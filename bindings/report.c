#include "report.h"

#include <string.h>

#include "errors.h"
#include "label.h"

static int describe(lua_State *L) {
  error_push_text(L, 1);
  return 1;
}

/* The traceback's first line of the script's, or NULL if it has none. */
static const char *first_frame(const char *traceback) {
  const char *frame = traceback ? strstr(traceback, "\n\t") : NULL;
  return frame ? frame + 2 : NULL;
}

static void report(lua_State *L, const label *heading) {
  const char *traceback = lua_tostring(L, -1);
  bool has_frames = first_frame(traceback) != NULL;
  lua_pushvalue(L, -2);
  if (lua_type(L, -1) == LUA_TSTRING || error_is(L, -1, "memory")) { /* these take no memory */
    error_push_text(L, -1);
    lua_remove(L, -2);
  } else if (!runtime_try(L, describe, 1, 1)) {
    lua_pushnil(L);
  }
  const char *text = lua_isnil(L, -1) ? "not enough memory" : lua_tostring(L, -1);
  fflush(stdout); /* so that, where both streams go to one place, they keep their order */
  fprintf(stderr, "weir: %s%s\n%s%s", heading->text, text, has_frames ? traceback : "",
          has_frames ? "\n" : "");
  lua_pop(L, 3);
}

void report_failure(lua_State *L, const char *title, uint32_t attempts) {
  label heading = {0};
  if (attempts == 0) {
    label_add(&heading, "%s failed unstarted: ", title);
  } else {
    label_add(&heading, "%s failed after %u attempt%s: ", title, attempts, attempts > 1 ? "s" : "");
  }
  report(L, &heading);
}

void report_main_failure(lua_State *L) {
  label heading = {0};
  /* A string has the line in it already, if it is to have one. */
  const char *frame = lua_type(L, -2) == LUA_TSTRING ? NULL : first_frame(lua_tostring(L, -1));
  const char *end = frame ? strstr(frame, ": in ") : NULL;
  if (end && !error_is(L, -2, "failed")) label_add(&heading, "%.*s: ", (int)(end - frame), frame);
  report(L, &heading);
}
