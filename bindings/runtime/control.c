#include "control.h"

#include <poll.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "bindings/describe/dump.h"
#include "bindings/describe/label.h"
#include "bindings/errors/check.h"
#include "bindings/errors/errors.h"
#include "bindings/queue/push.h"
#include "bindings/task/task.h"
#include "bindings/wait/wait.h"
#include "engine/shutdown.h"
#include "engine/signals.h"
#include "engine/aside.h"

void control_halt(runtime *rt, int status) {
  if (rt->exit_status == NO_EXIT_STATUS) rt->exit_status = status;
  weir_loop_halt(&rt->loop);
}

/* SIGPIPE also comes from children that stop reading, which is no reason to end. */
static bool stdout_is_gone(void) {
  struct pollfd out = {.fd = STDOUT_FILENO};
  return poll(&out, 1, 0) > 0 && (out.revents & (POLLERR | POLLHUP));
}

static void give_up_after(runtime *rt, int64_t patience_ns) {
  uint64_t due_ns = uv_hrtime() + (uint64_t)patience_ns;
  if (!rt->give_up_ns || due_ns < rt->give_up_ns) rt->give_up_ns = due_ns;
}

static void answer(runtime *rt, int number) {
  if (number == SIGINT || number == SIGHUP || (number == SIGPIPE && stdout_is_gone())) {
    control_halt(rt, 128 + number);
    give_up_after(rt, 0);
  } else if (number == SIGTERM) {
    weir_loop_drain(&rt->loop, rt->settings.grace_ns);
    give_up_after(rt, rt->settings.grace_ns);
  } else if (number == SIGUSR1 && rt->main) {
    dump_print(rt);
  }
}

void control_answer_signals(runtime *rt) {
  for (int number; rt->settings.has_signals && (number = weir_signals_take());) answer(rt, number);
}

bool control_is_out_of_time(runtime *rt) {
  control_answer_signals(rt);
  return rt->give_up_ns && uv_hrtime() >= rt->give_up_ns;
}

int control_exit_status(const runtime *rt) {
  if (rt->exit_status != NO_EXIT_STATUS) return rt->exit_status;
  if (rt->loop.left_undone) return 128 + SIGTERM;
  return rt->main_failed || rt->unseen > 0;
}

int control_exit(lua_State *L) {
  runtime *rt = runtime_of(L);
  int status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)(luaL_optinteger(L, 1, 0) & 0xFF);
  if (rt->loop.unfinished == 0) rt->exit_status = status; /* in a finalizer, after the last task */
  if (rt->current && !weir_loop_halted(&rt->loop)) rt->exiting_id = weir_task_principal(rt->current->fiber.task)->id;
  control_halt(rt, status);
  error_push_reason(L, WEIR_CANCELLED);
  return lua_error(L);
}

int control_count_failure(lua_State *L) {
  runtime *rt = runtime_of(L);
  rt->unseen++;
  if (rt->loop.unfinished == 0 && rt->exit_status == 0 && !weir_loop_halted(&rt->loop))
    rt->exit_status = 1;
  return 0;
}

int control_note_loss(lua_State *L) {
  runtime_of(L)->lost_output = true;
  return 0;
}

int control_has_unseen(lua_State *L) {
  lua_pushboolean(L, runtime_of(L)->unseen > 0);
  return 1;
}

int control_stop(lua_State *L) {
  runtime *rt = runtime_of(L);
  weir_loop_drain(&rt->loop, rt->settings.grace_ns);
  return 0;
}

int control_stopping(lua_State *L) {
  lua_pushboolean(L, runtime_of(L)->loop.draining);
  return 1;
}

static int check_signal(lua_State *L) {
  static const char *const names[] = {"HUP",  "INT",  "QUIT", "USR1",  "USR2", "PIPE", "ALRM",
                                      "TERM", "CONT", "TSTP", "WINCH", "XCPU", NULL};
  static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,  SIGPIPE,
                                SIGALRM, SIGTERM, SIGCONT, SIGTSTP, SIGWINCH, SIGXCPU};
  const char *name = lua_type(L, 1) == LUA_TSTRING ? lua_tostring(L, 1) : "";
  if (strncasecmp(name, "SIG", strlen("SIG")) == 0) name += strlen("SIG");
  label known = {0};
  for (int i = 0; names[i]; i++) {
    if (strcasecmp(name, names[i]) == 0) return numbers[i];
    label_add(&known, i == 0 ? "one of %s" : ", %s", names[i]);
  }
  return weir_bad_value(L, 1, "signal", known.text);
}

static int await_signal(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  weir_listener *listener = lua_touserdata(L, 1);
  weir_fiber *fiber = &wait_check(L)->fiber;
  if (listener->arrived > 0) {
    listener->arrived--;
    return 0;
  }
  weir_fiber_park(fiber, WEIR_WAIT_BACKGROUND, "a signal", &listener->waiters);
  return lua_yieldk(L, 0, 0, await_signal);
}

static int listener_wait(lua_State *L) { return await_signal(L, LUA_OK, 0); }

/* The listener is a value of the task, so it lives until the task's end has closed it. */
int control_listen(lua_State *L) {
  int number = check_signal(L);
  if (!runtime_of(L)->settings.has_signals) {
    return weir_misuse(L, "signals belong to the program that embeds weir");
  }
  lua_settop(L, 2);
  weir_listener *listener = lua_newuserdatauv(L, sizeof *listener, 0);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, listener_wait);
  lua_setfield(L, -2, "__call");
  lua_setmetatable(L, -2);
  lua_pushcfunction(L, push_spawn);
  lua_pushvalue(L, 2);
  lua_pushvalue(L, 3);
  lua_call(L, 2, 1);
  lua_pushvalue(L, 3);
  task_set(L, -2, TASK_CAUSE);
  weir_task *owner = &task_test(L, -1)->core;
  if (!owner->outcome) weir_listener_open(listener, number, owner);
  return 1;
}
