#include "exit.h"

#include "bindings/base/errors.h"
#include "bindings/base/stop.h"
#include "bindings/console/failure_handler.h"
#include "engine/lend.h"
#include "engine/shutdown.h"
#include "floor.h"

int exit_status_of(const runtime *rt) {
  if (rt->exit_status != NO_EXIT_STATUS) return rt->exit_status;
  if (rt->loop.left_undone) return 128 + SIGTERM;
  return task_floor_of(rt)->main_failed || task_floor_of(rt)->unseen > 0;
}

int exit_from_script(lua_State *L) {
  runtime *rt = runtime_of(L);
  int status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)(luaL_optinteger(L, 1, 0) & 0xFF);
  if (rt->loop.unfinished == 0) rt->exit_status = status; /* in a finalizer, after the last task */
  if (rt->current && !weir_loop_halted(&rt->loop))
    program_floor_of(rt)->exiting_id = weir_task_owner(rt->current->fiber.task)->id;
  stop_halt(rt, status);
  error_push_reason(L, WEIR_REASON_CANCELLED);
  return lua_error(L);
}

static void count_failure(runtime *rt) {
  task_floor_of(rt)->unseen++;
  if (rt->loop.unfinished == 0 && rt->exit_status == 0 && !weir_loop_halted(&rt->loop)) {
    rt->exit_status = 1;
  }
}

int exit_report_failure(lua_State *L) {
  count_failure(runtime_of(L));
  failure_of_run(runtime_of(L), NULL, luaL_checkstring(L, 1));
  return 0;
}

int exit_count_thread_failure(lua_State *L) {
  runtime *rt = runtime_of(L);
  count_failure(rt);
  if (failure_handler_is_set(rt)) {
    failure_of_run(rt, NULL,
                   "a task has failed unseen in a thread of a pool; stderr has its error");
  }
  return 0;
}

int exit_report_loss(lua_State *L) {
  runtime_of(L)->lost_output = true;
  failure_of_run(runtime_of(L), "io", luaL_checkstring(L, 1));
  return 0;
}

int exit_has_unseen(lua_State *L) {
  lua_pushboolean(L, task_floor_of(runtime_of(L))->unseen > 0);
  return 1;
}

int exit_stop(lua_State *L) {
  runtime *rt = runtime_of(L);
  weir_loop_drain(&rt->loop, rt->settings.grace_ns);
  return 0;
}

int exit_is_stopping(lua_State *L) {
  lua_pushboolean(L, runtime_of(L)->loop.draining);
  return 1;
}
