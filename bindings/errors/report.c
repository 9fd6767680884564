#include "report.h"

#include <string.h>

#include "bindings/describe/label.h"
#include "bindings/observe/screen.h"
#include "errors.h"

static int describe(lua_State *L) {
  error_push_text(L, 1);
  return 1;
}

/* The traceback's first line of the script's, or NULL if it has none. */
static const char *first_frame(const char *traceback) {
  const char *frame = traceback ? strstr(traceback, "\n\t") : NULL;
  return frame ? frame + 2 : NULL;
}

/* An error may hold anything that a server or a file has said. */
static void print_visibly(const char *text) {
  while (*text) {
    size_t plain = 0;
    while (text[plain] &&
           (text[plain] == '\n' || text[plain] == '\t' || !label_control_length(text + plain)))
      plain++;
    fwrite(text, 1, plain, stderr);
    text += plain;
    for (size_t left = *text ? label_control_length(text) : 0; left > 0; left--) {
      fprintf(stderr, "\\x%02X", (unsigned char)*text++);
    }
  }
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
  screen_wipe();
  fflush(stdout); /* so that, where both streams go to one place, they keep their order */
  flockfile(stderr);
  fprintf(stderr, "weir: %s", heading->text);
  print_visibly(text);
  fprintf(stderr, "\n%s%s", has_frames ? traceback : "", has_frames ? "\n" : "");
  funlockfile(stderr);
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
