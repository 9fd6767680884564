#include "failures.h"

#include <string.h>
#include <unistd.h>

#include "bindings/base/errors.h"
#include "bindings/console/failure_handler.h"
#include "bindings/console/screen.h"
#include "bindings/text/print.h"
#include "floor.h"

enum { MAX_REPEATS = 5, REPEAT_SECONDS = 10 };

static int describe(lua_State *L) {
  error_push_text(L, 1);
  return 1;
}

/* The traceback's first line of the script's, or NULL if it has none. */
static const char *first_frame(const char *traceback) {
  const char *frame = traceback ? strstr(traceback, "\n\t") : NULL;
  return frame ? frame + 2 : NULL;
}

/* Pushes the text of the error that is below the top, or nil, and returns it. */
static const char *push_text(lua_State *L) {
  lua_pushvalue(L, -2);
  if (lua_type(L, -1) == LUA_TSTRING || error_is(L, -1, "memory")) { /* these take no memory */
    error_push_text(L, -1);
    lua_remove(L, -2);
  } else if (!runtime_try(L, describe, 1, 1)) {
    lua_pushnil(L);
  }
  return lua_isnil(L, -1) ? "not enough memory" : lua_tostring(L, -1);
}

/* The error keeps the text alive. "kind" is always interned, so this does not allocate. */
static const char *kind_of(lua_State *L, int error) {
  if (!lua_istable(L, error)) return NULL;
  error = lua_absindex(L, error);
  lua_pushliteral(L, "kind");
  const char *kind = lua_rawget(L, error) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
  lua_pop(L, 1);
  return kind;
}

/* Pops an error and its traceback. */
static void pass_to_handler(lua_State *L, const char *title, uint32_t attempts) {
  weir_failure passed = {.task = title, .attempts = attempts};
  if (first_frame(lua_tostring(L, -1))) passed.traceback = lua_tostring(L, -1);
  passed.message = push_text(L);
  passed.kind = kind_of(L, -3);
  failure_handler_call(runtime_of(L), passed);
  lua_pop(L, 3);
}

/* Pops an error and its traceback. */
static void print(lua_State *L, const label *heading) {
  const char *traceback = lua_tostring(L, -1);
  bool has_frames = first_frame(traceback) != NULL;
  const char *text = push_text(L);
  screen_clear();
  flockfile(standard_messages());
  fprintf(standard_messages(), "weir: %s", heading->text);
  print_masked(standard_messages(), text);
  fputs("\n", standard_messages());
  if (has_frames) {
    print_masked(standard_messages(), traceback);
    fputs("\n", standard_messages());
  }
  funlockfile(standard_messages());
  lua_pop(L, 3);
}

static void print_folded(repeats *alike) {
  if (alike->count <= MAX_REPEATS) return;
  screen_clear();
  fprintf(standard_messages(), "weir: and %lld more from that same place\n",
          (long long)(alike->count - MAX_REPEATS));
}

/* One mistake can fail every task, and on a terminal that would scroll all else away. */
static bool is_folded(lua_State *L) {
  runtime *rt = runtime_of(L);
  repeats *alike = &report_floor_of(rt)->repeats;
  const char *traceback = first_frame(lua_tostring(L, -1));
  uint64_t hash = 0;
  for (const char *at = traceback; at && *at; at++) hash = hash * 31 + (unsigned char)*at;
  int64_t now_ns = weir_clock_now(&rt->loop.clock);
  if (!traceback || hash != alike->hash || now_ns > alike->until_ns) {
    print_folded(alike);
    *alike =
        (repeats){.hash = hash, .until_ns = weir_time_add(now_ns, REPEAT_SECONDS * WEIR_SECOND)};
  }
  if (alike->count == MAX_REPEATS && !isatty(STDERR_FILENO)) return false;
  if (alike->count == MAX_REPEATS) {
    screen_clear();
    fputs("weir: more failures like these are only counted; --log FILE has them all\n",
          standard_messages());
  }
  return ++alike->count > MAX_REPEATS;
}

void report_end(runtime *rt) {
  print_folded(&report_floor_of(rt)->repeats);
  if (rt->loop.out_of_grace)
    fputs("weir: the grace period ran out, and the rest was cancelled\n", standard_messages());
}

void report_failure(lua_State *L, const char *title, uint32_t attempts) {
  if (failure_handler_is_set(runtime_of(L))) {
    pass_to_handler(L, title, attempts);
    return;
  }
  if (is_folded(L)) {
    lua_pop(L, 2);
    return;
  }
  label heading = {0};
  if (attempts == 0) {
    label_add(&heading, "%s failed unstarted: ", title);
  } else {
    label_add(&heading, "%s failed after %u attempt%s: ", title, attempts, attempts > 1 ? "s" : "");
  }
  print(L, &heading);
}

void report_main_failure(lua_State *L) {
  if (failure_handler_is_set(runtime_of(L))) {
    pass_to_handler(L, "main", 1);
    return;
  }
  label heading = {0};
  /* A string has the line in it already, if it is to have one. */
  const char *frame = lua_type(L, -2) == LUA_TSTRING ? NULL : first_frame(lua_tostring(L, -1));
  const char *end = frame ? strstr(frame, ": in ") : NULL;
  if (end && !error_is(L, -2, "failed")) label_add(&heading, "%.*s: ", (int)(end - frame), frame);
  print(L, &heading);
}
