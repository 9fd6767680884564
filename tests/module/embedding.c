/* weir_run, through libweir.a. */
#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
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

static weir_control *control;
static char collected[2048];
static int failure_count;

static void collect(const weir_failure *failure, void *data) {
  assert_ptr_equal(data, &failure_count);
  size_t used = strlen(collected);
  snprintf(collected + used, sizeof collected - used, "%s|%s|%u|%s|%s\n",
           failure->task ? failure->task : "-", failure->kind ? failure->kind : "-",
           failure->attempts, failure->message, failure->traceback ? "traced" : "-");
  failure_count++;
}

static int make_control(void **state) {
  (void)state;
  control = weir_control_new();
  collected[0] = '\0';
  failure_count = 0;
  weir_control_on_failure(control, collect, &failure_count);
  return 0;
}

static int free_control(void **state) {
  (void)state;
  weir_control_free(control);
  return 0;
}

static void *drain_from_thread(void *unused) {
  weir_control_drain(control);
  return unused;
}

static void drain_from_handler(int number) {
  (void)number;
  weir_control_drain(control); // NOLINT(*-signal-handler,cert-sig30-c): weir.h allows it
}

static pthread_t drainer;

static int start_drainer(lua_State *L) {
  (void)L;
  return pthread_create(&drainer, NULL, drain_from_thread, NULL);
}

static int raise_sigterm(lua_State *L) {
  (void)L;
  return raise(SIGTERM);
}

static int run_inside(lua_State *L) {
  lua_pushinteger(L, weir_run_with(control, NULL, load, ""));
  return 1;
}

static int load_with_helpers(lua_State *L) {
  lua_register(L, "start_drainer", start_drainer);
  lua_register(L, "raise_sigterm", raise_sigterm);
  lua_register(L, "run_inside", run_inside);
  if (luaL_dostring(L, "weir = require 'weir'")) return lua_error(L);
  const char *source = lua_touserdata(L, 1);
  if (luaL_loadbuffer(L, source, strlen(source), "=test") != LUA_OK) return lua_error(L);
  return 1;
}

static int run_controlled(const char *option, const char *source) {
  const char *const options[] = {option, NULL};
  return weir_run_with(control, options, load_with_helpers, (void *)source);
}

TEST(another_thread_can_drain_a_run_that_is_idle) {
  assert_int_equal(run_controlled("--grace=0", "start_drainer() weir.sleep '1h'"), 143);
  pthread_join(drainer, NULL);
}

TEST(another_thread_can_drain_a_run_that_computes) {
  assert_int_equal(run_controlled(NULL, "start_drainer() repeat until weir.stopping()"), 0);
  pthread_join(drainer, NULL);
}

TEST(a_signal_handler_can_drain_and_begun_tasks_finish) {
  signal(SIGTERM, drain_from_handler);
  int status = run_controlled("-j1",
                              "local begun = weir.push(function()\n"
                              "  raise_sigterm() repeat weir.yield() until weir.stopping()\n"
                              "end)\n"
                              "local unstarted = weir.push(print, 'never')\n"
                              "assert(begun:result() and unstarted.state == 'cancelled')");
  signal(SIGTERM, SIG_DFL);
  assert_int_equal(status, 143);
  assert_string_equal(collected, "");
}

TEST(a_drain_between_runs_is_kept_for_the_next) {
  assert_int_equal(run_controlled(NULL, "os.exit(weir.stopping() and 7 or 0)"), 0);
  weir_control_drain(control);
  assert_int_equal(run_controlled(NULL, "os.exit(weir.stopping() and 7 or 0)"), 7);
}

TEST(a_control_serves_one_run_at_a_time) {
  assert_int_equal(run_controlled(NULL, "os.exit(run_inside() + 10)"), 12);
}

TEST(the_handler_gets_unseen_failures_masked_and_none_that_were_seen) {
  int status = run_controlled("--virtual-time",
                              "weir.spawn(error, 'seen'):result()\n"
                              "weir.secret 'hunter22'\n"
                              "weir.push({ function() error('hunter22 is wrong', 0) end,\n"
                              "            name = 'login', retry = 1 }, 7)\n"
                              "weir.sleep(60) error { kind = 'mine', message = 'no' }");
  assert_int_equal(status, 1);
  assert_string_equal(collected, "login (7)|-|2|*** is wrong|traced\nmain|mine|1|no|traced\n");
}

TEST(the_handler_gets_every_one_of_many_like_failures) {
  run_controlled(NULL, "for i = 1, 20 do weir.push(function() error 'no' end) end");
  assert_int_equal(failure_count, 20);
}

TEST(the_handler_gets_failures_of_no_task_and_stderr_stays_empty) {
  FILE *captured = tmpfile();
  int original = dup(STDERR_FILENO);
  dup2(fileno(captured), STDERR_FILENO);
  int not_loaded = run_controlled(NULL, "return return");
  int not_written = run_controlled(NULL, "local f <close> = io.open('/dev/full', 'w') f:write 'x'");
  dup2(original, STDERR_FILENO);
  close(original);
  assert_int_equal(lseek(fileno(captured), 0, SEEK_END), 0);
  fclose(captured);
  assert_true(not_loaded == 1 && not_written == 1);
  assert_string_equal(collected,
                      "-|-|0|test:1: unexpected symbol near 'return'|-\n"
                      "-|io|0|cannot write to '/dev/full': No space left on device|-\n");
}

TEST(the_handler_gets_the_failure_of_an_observer) {
  const char *source = "weir.observe(function() error('no', 0) end) weir.spawn(type, 1):await()";
  assert_int_equal(run_controlled(NULL, source), 1);
  assert_int_equal(failure_count, 1);
  assert_non_null(strstr(collected, "has failed, and is off: no"));
}

#define CONTROLLED(test) cmocka_unit_test_setup_teardown(test, make_control, free_control)

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(it_returns_the_status_and_can_be_called_again),
      cmocka_unit_test(options_are_those_of_the_command),
      cmocka_unit_test(options_beyond_the_limit_are_refused_and_not_dropped),
      cmocka_unit_test(the_program_keeps_its_signals),
      cmocka_unit_test(the_program_gets_its_handler_of_sigchld_back_and_hears_of_its_children),
      cmocka_unit_test(the_program_gets_its_limit_on_descriptors_back),
      cmocka_unit_test(each_thread_can_have_its_own),
      CONTROLLED(another_thread_can_drain_a_run_that_is_idle),
      CONTROLLED(another_thread_can_drain_a_run_that_computes),
      CONTROLLED(a_signal_handler_can_drain_and_begun_tasks_finish),
      CONTROLLED(a_drain_between_runs_is_kept_for_the_next),
      CONTROLLED(a_control_serves_one_run_at_a_time),
      CONTROLLED(the_handler_gets_unseen_failures_masked_and_none_that_were_seen),
      CONTROLLED(the_handler_gets_every_one_of_many_like_failures),
      CONTROLLED(the_handler_gets_failures_of_no_task_and_stderr_stays_empty),
      CONTROLLED(the_handler_gets_the_failure_of_an_observer),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
