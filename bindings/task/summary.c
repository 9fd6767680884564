#include "summary.h"

#include "bindings/base/errors.h"
#include "bindings/base/traceback.h"
#include "task.h"
#include "unseen.h"

void summary_push(lua_State *L, int listed, int64_t count, int64_t skipped) {
  int first = lua_gettop(L) - listed + 1;
  lua_createtable(L, listed, 0);
  int errors = lua_gettop(L);
  for (int i = 0; i < listed; i++) {
    failure_push_entry(L, first + i);
    lua_rawseti(L, errors, i + 1);
  }
  label heading = {0};
  int64_t causes = count - skipped;
  label_add(&heading, "%lld task%s failed", (long long)causes, causes == 1 ? "" : "s");
  if (skipped > 0) label_add(&heading, " (and %lld skipped)", (long long)skipped);
  if (listed == 0) {
    weir_push_error(L, "failed", "%s, as printed before", heading.text);
  } else {
    failure_push_error(L, first);
    weir_push_error(L, "failed", "%s%s %s: %s", heading.text, causes == 1 ? ":" : ", the first was",
                    failure_title(L, first), error_push_text(L, -1));
    lua_pushvalue(L, errors + 1);
    lua_setfield(L, -2, "cause");
  }
  lua_pushinteger(L, count);
  lua_setfield(L, -2, "count");
  lua_pushvalue(L, errors);
  lua_setfield(L, -2, "errors");
  if (listed == 0) {
    lua_pushnil(L);
  } else {
    failure_push_own_traceback(L, first);
  }
}

static void push_listed_failure(lua_State *L, int64_t position) {
  lua_rawgeti(L, 1, position);
  lua_getiuservalue(L, -1, TASK_FIRST_VALUE);
  lua_remove(L, -2);
}

/* The first task is never counted as skipped, since its cause is not in the list. */
static int64_t count_skipped(lua_State *L, int64_t count) {
  int64_t skipped = 0;
  for (int64_t position = 2; position <= count; position++, lua_pop(L, 1)) {
    lua_rawgeti(L, 1, position);
    skipped += task_test(L, -1)->core.reason == WEIR_REASON_SKIPPED;
  }
  return skipped;
}

int summary_raise_listed(lua_State *L) {
  int64_t count = (int64_t)lua_rawlen(L, 1);
  int listed = count < MAX_LISTED ? (int)count : MAX_LISTED;
  stack_reserve(L, MAX_LISTED + LUA_MINSTACK);
  for (int i = 1; i <= listed; i++) push_listed_failure(L, i);
  summary_push(L, listed, count, count_skipped(L, count));
  lua_pushvalue(L, 2);
  lua_setfield(L, -3, "results");
  for (int64_t i = 1; i <= count; i++) {
    push_listed_failure(L, i);
    failure_see(L, -1);
    lua_pop(L, 1);
  }
  traceback_deliver(L);
  return lua_error(L);
}

void failures_raise_unseen(lua_State *L, failure_list *failures) {
  runtime *rt = runtime_of(L);
  if (failures->unseen == 0) return;
  stack_reserve(L, MAX_LISTED + LUA_MINSTACK);
  int listed = 0;
  weir_list_each (link, &failures->kept) {
    anchor_push(&rt->anchors, L, weir_container_of(link, failure, kept)->anchor);
    if (++listed == MAX_LISTED) break;
  }
  summary_push(L, listed, failures->unseen, 0);
  failures_see_all(L, failures);
  traceback_deliver(L);
  lua_error(L);
}
