#include "listeners.h"

#include "bindings/base/errors.h"
#include "bindings/base/traceback.h"
#include "bindings/report/watch.h"
#include "bindings/task/unseen.h"
#include "fail.h"

/* The stack while listeners are told. The arguments for them begin with the task. */
enum { HANDLER = 1, LISTENERS, TASK };

/* Deals with the result or the error of a listener, which is on top. */
static void handle_result(lua_State *L, int status) {
  const weir_task *subject = lua_touserdata(L, TASK);
  if (status == LUA_OK || status == LUA_YIELD) {
    if (subject->outcome == WEIR_FAILED && lua_isboolean(L, -1) && lua_toboolean(L, -1)) {
      lua_getiuservalue(L, TASK, TASK_FIRST_VALUE);
      failure_see(L, -1);
      lua_pop(L, 1);
    }
    lua_pop(L, 1);
  } else if (subject->fiber->scope->cancelled && error_is(L, -1, NULL)) {
    lua_pop(L, 1); /* its task was stopped, which is not the listener's fault */
  } else {
    traceback_push(L, -1);
    failure_record_secondary(L, "a listener of");
  }
}

static int notify_rest(lua_State *L, int status, lua_KContext called) {
  for (;;) {
    if (called > 0) handle_result(L, status);
    int count = lua_gettop(L) - LISTENERS;
    if (lua_rawgeti(L, LISTENERS, ++called) == LUA_TNIL) return 0;
    for (int i = 0; i < count; i++) lua_pushvalue(L, TASK + i);
    status = lua_pcallk(L, count, 1, HANDLER, called, notify_rest);
  }
}

/* The stack is the listeners' arguments. */
static int notify(lua_State *L, queue_value event) {
  const weir_task *subject = lua_touserdata(L, 1);
  const queue *owner = queue_of(subject->queue);
  if (!owner || !(owner->listened >> event & 1)) return 0;
  stack_reserve(L, lua_gettop(L) + LUA_MINSTACK);
  lua_pushcfunction(L, traceback_handler);
  queue_get(L, owner, event);
  lua_rotate(L, HANDLER, 2);
  return notify_rest(L, LUA_OK, 0);
}

int listeners_notify_outcome(lua_State *L) {
  const weir_task *subject = lua_touserdata(L, 1);
  watch_note_time_passing(runtime_of(L));
  task_push_values(L, 1);
  if (subject->outcome == WEIR_SUCCEEDED) return notify(L, QUEUE_ON_DONE);
  failure_push_error(L, 2);
  lua_remove(L, 2);
  return notify(L, QUEUE_ON_FAILED);
}

int listeners_notify_retry(lua_State *L) {
  task_current(L);
  lua_insert(L, 1);
  return notify(L, QUEUE_ON_RETRY);
}
