#include "listen.h"

#include <string.h>
#include <strings.h>

#include "bindings/queue/push.h"
#include "bindings/wait/wait.h"
#include "engine/signals.h"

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
int listen_for_signal(lua_State *L) {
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
