/* weir_run, through libweir.a. */
#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weir.h>

#include "../engine/test.h"

static int load(lua_State *L) {
  if (luaL_loadstring(L, lua_touserdata(L, 1)) != LUA_OK) return lua_error(L);
  return 1;
}

static int run(const char *const options[], const char *source) {
  return weir_run(options, load, (void *)source);
}

TEST(it_returns_the_status_and_can_be_called_again) {
  assert_int_equal(run(NULL, "os.exit(7)"), 7);
  assert_int_equal(run(NULL, "error 'expected'"), 1);
  assert_int_equal(run(NULL, "no Lua"), 1);
  assert_int_equal(run(NULL, "require('weir').sleep(0.001)"), 0);
}

TEST(options_are_those_of_the_command) {
  const char *const good[] = {"-j", "5", "--memory=1M", NULL};
  const char *const bad[] = {"-j", "0", NULL};
  const char *const script[] = {"script.lua", NULL};
  assert_int_equal(
      run(good,
          "local weir = require 'weir' os.exit(weir.limit() + select(2, weir.memory()) // 2^20)"),
      6);
  assert_int_equal(run(bad, ""), 2);
  assert_int_equal(run(script, ""), 2);
}

TEST(options_beyond_the_limit_are_refused_and_not_dropped) {
  const char *many[200] = {NULL};
  for (int i = 0; i < 199; i++) many[i] = "-j5";
  assert_int_equal(run(many, ""), 2);
}

static int report_sigint(lua_State *L) {
  struct sigaction action;
  sigaction(SIGINT, NULL, &action);
  *(bool *)lua_touserdata(L, 1) = action.sa_handler == SIG_IGN;
  return luaL_loadstring(L, "os.exit(not pcall(require('weir').signal, 'INT', print))") == LUA_OK;
}

TEST(the_program_keeps_its_signals) {
  bool untouched = false;
  signal(SIGINT, SIG_IGN);
  assert_int_equal(weir_run(NULL, report_sigint, &untouched), 0);
  assert_true(untouched);
}

static volatile sig_atomic_t child_signals;

static void count_child_signal(int number) {
  (void)number;
  child_signals++;
}

static pid_t own_child;

/* Has a child of the program's end while weir has SIGCHLD. */
static int end_own_child(lua_State *L) {
  (void)L;
  siginfo_t ended;
  own_child = fork();
  if (own_child == 0) _exit(0);
  return waitid(P_PID, (id_t)own_child, &ended, WEXITED | WNOWAIT);
}

static int load_commands(lua_State *L) {
  luaL_loadstring(L, "local weir = require 'weir' weir.run 'true'; (...)() weir.run 'true'");
  lua_pushcfunction(L, end_own_child);
  return 2;
}

TEST(the_program_gets_its_handler_of_sigchld_back_and_hears_of_its_children) {
  struct sigaction action = {.sa_handler = count_child_signal};
  sigaction(SIGCHLD, &action, NULL);
  assert_int_equal(weir_run(NULL, load_commands, NULL), 0);
  sigaction(SIGCHLD, NULL, &action);
  assert_true(action.sa_handler == count_child_signal);
  assert_int_equal(child_signals, 1);
  assert_int_equal(waitpid(own_child, NULL, WNOHANG), own_child);
  int adopts_orphans = -1;
  prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans, 0, 0, 0);
  assert_int_equal(adopts_orphans, 0);
  signal(SIGCHLD, SIG_DFL);
}

TEST(the_program_gets_its_limit_on_descriptors_back) {
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 50;
  setrlimit(RLIMIT_NOFILE, &limit);
  assert_int_equal(run(NULL, "local t = {} for i = 1, 99 do t[i] = assert(io.open '/') end"), 0);
  getrlimit(RLIMIT_NOFILE, &limit);
  assert_int_equal(limit.rlim_cur, 50);
}

static void *time_out_a_loop(void *status) {
  *(int *)status =
      run(NULL, "os.exit(not pcall(require('weir').timeout, 0.05, load 'while true do end'))");
  return NULL;
}

TEST(each_thread_can_have_its_own) {
  pthread_t threads[3];
  int statuses[3] = {-1, -1, -1};
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, time_out_a_loop, &statuses[i]);
  for (int i = 0; i < 3; i++) {
    pthread_join(threads[i], NULL);
    assert_int_equal(statuses[i], 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(it_returns_the_status_and_can_be_called_again),
      cmocka_unit_test(options_are_those_of_the_command),
      cmocka_unit_test(options_beyond_the_limit_are_refused_and_not_dropped),
      cmocka_unit_test(the_program_keeps_its_signals),
      cmocka_unit_test(the_program_gets_its_handler_of_sigchld_back_and_hears_of_its_children),
      cmocka_unit_test(the_program_gets_its_limit_on_descriptors_back),
      cmocka_unit_test(each_thread_can_have_its_own),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
