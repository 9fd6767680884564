/* Runs a scenario again and again, failing each of its allocations in turn.
 *
 * Every run must end with status 0, or with 1 and a word about memory. The scenario calls
 * `stop_failing()` before it checks that no slot or task has been lost. The sanitizers and the
 * engine's own assertions see to crashes and leaks. */
#include <lauxlib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "bindings/program/host.h"
#include "engine/clock.h"
#include "refusing.h"
#include "server.h"

/* One failure only makes Lua collect and ask again; two are a real one; then all from there on. */
static const long BURSTS[] = {1, 2, 1L << 40};

static atomic_long asked, burst;
static long first_refused, setting_up, reached;
static pthread_t main_thread;
static atomic_bool in_other_threads;
static FILE *complaints;

bool sweep_refuses(void) {
  if ((pthread_equal(pthread_self(), main_thread) != 0) == in_other_threads) return false;
  long number = ++asked;
  return number >= first_refused && number - first_refused < burst;
}

// NOLINTBEGIN(*reserved-identifier,cert-dcl*): the linker and ASan fix these names
void __sanitizer_set_death_callback(void (*callback)(void));
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
  return "handle_abort=1";
}
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
// NOLINTEND(*reserved-identifier,cert-dcl*)

/* Returns whether any allocation has failed. */
static int stop_failing(lua_State *L) {
  reached = asked;
  lua_pushboolean(L, burst > 0 && reached >= first_refused);
  burst = 0;
  return 1;
}

/* (whether it is the allocations of other threads that fail, not this one's) */
static int start_counting(lua_State *L) {
  setting_up = asked;
  in_other_threads = lua_toboolean(L, 1);
  return 0;
}

static int server_port(lua_State *L) {
  static int port;
  if (!port) port = server_start();
  lua_pushinteger(L, port);
  return 1;
}

static int load(lua_State *L) {
  lua_register(L, "start_counting", start_counting);
  lua_register(L, "server_port", server_port);
  lua_register(L, "stop_failing", stop_failing);
  if (luaL_loadfile(L, lua_touserdata(L, 1)) != LUA_OK) lua_error(L);
  return 1;
}

static const char *read_complaints(void) {
  static char text[1 << 16];
  fflush(complaints);
  ssize_t length = pread(fileno(complaints), text, sizeof text - 1, 0);
  text[length > 0 ? length : 0] = '\0';
  return text;
}

static void say_where(void) {
  printf("at allocation %ld:\n%s\n", first_refused, read_complaints());
  fflush(stdout);
}

static bool run_once(char *scenario, long first, long count) {
  static const runtime_settings settings = {
      .memory = 64 << 20, .grace_ns = WEIR_SECOND, .virtual_time = true, .seeded = true};
  rewind(complaints);
  if (ftruncate(fileno(complaints), 0) != 0) return false;
  asked = 0;
  in_other_threads = false;
  first_refused = first;
  burst = count;
  int status = host_run(&settings, load, scenario);
  burst = 0;
  if (status == 0 || (status == 1 && count > 0 && strstr(read_complaints(), "memory"))) return true;
  printf("status %d after %ld failures ", status, count);
  say_where();
  return false;
}

int main(int argc, char **argv) {
  complaints = tmpfile();
  if (argc != 2 || !complaints) return EXIT_FAILURE;
  uv_replace_allocator(__real_malloc, __real_realloc, __real_calloc, free); /* libuv would abort */
  main_thread = pthread_self();
  stderr = complaints;
  __sanitizer_set_death_callback(say_where);
  if (!run_once(argv[1], 0, 0)) return EXIT_FAILURE;
  long from = setting_up + 1;
  long to = reached;
  for (long first = from; first <= to; first++) {
    for (size_t i = 0; i < sizeof BURSTS / sizeof *BURSTS; i++) {
      if (!run_once(argv[1], first, BURSTS[i])) return EXIT_FAILURE;
    }
  }
  printf("failed allocations %ld to %ld in turn\n", from, to);
  return to >= from ? EXIT_SUCCESS : EXIT_FAILURE;
}
