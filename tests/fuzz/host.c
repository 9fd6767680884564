/* Joins libFuzzer to the target that FUZZ_TARGET names, a Lua file beside this one.
 *
 * A target returns `check(input)`, which raises to fail; `seeds()`, a list of inputs, which are
 * written to FUZZ_CORPUS; and `max_lines`, how many lines of weir's own Lua one input may run.
 * Each step from one of those lines to the next counts as coverage. */
#include <lualib.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#include "bindings/modules/codec/codec.h"
#include "bindings/modules/fs/file.h"
#include "bindings/modules/fs/request.h"
#include "bindings/text/mask.h"
#include "bindings/text/secrets.h"
#include "engine/units.h"

enum { MAX_MEMORY = 32 << 20, COUNTER_BITS = 14 };

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);
int luaopen_weir_driver_codec(lua_State *L);
int luaopen_weir_driver_csv(lua_State *L);
int luaopen_weir_driver_fs(lua_State *L);
int luaopen_weir_driver_json(lua_State *L);

static uint8_t counters[1 << COUNTER_BITS]
    __attribute__((used, section("__libfuzzer_extra_counters")));
static uint32_t last_place;
static lua_Integer lines_run, max_lines;
static size_t memory_used;
static lua_State *state;

static _Noreturn void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  abort();
}

/* What the drivers link to. No target does I/O through them. */
const char weir_api_version_2 = 0;

int weir_misuse(lua_State *L, const char *format, ...) { return luaL_error(L, "%s", format); }

void weir_push_error(lua_State *L, const char *kind, const char *format, ...) {
  lua_pushfstring(L, "%s: %s", kind, format);
}

int weir_bad_value(lua_State *L, int index, const char *name, const char *expected) {
  return luaL_error(L, "bad %s at %d: expected %s", name, index, expected);
}

void weir_check_options(lua_State *L, int index, const char *const names[]) {
  (void)L, (void)index, (void)names;
}

int file_new(lua_State *L) { return luaL_error(L, "no I/O here"); }

bool weir_charge(lua_State *L, size_t size) {
  (void)L, (void)size;
  return true;
}

void weir_refund(lua_State *L, size_t size) { (void)L, (void)size; }

int weir_work(lua_State *L, const char *label, void (*work)(void *data), void *data,
              lua_CFunction continuation) {
  (void)label, (void)work, (void)data, (void)continuation;
  return file_new(L);
}

int request_run(lua_State *L, const request *settings, size_t buffer_size) {
  (void)settings, (void)buffer_size;
  return file_new(L);
}

int request_push_status(lua_State *L, const request *self) { return request_run(L, self, 0); }

const char *request_type_name(mode_t mode) {
  (void)mode;
  return "file";
}

/* Lua collects before it gives up, so the bound is on what is alive. */
static void *allocate(void *unused, void *block, size_t old_size, size_t size) {
  (void)unused;
  size_t others = memory_used - (block ? old_size : 0);
  if (others + size > MAX_MEMORY) return NULL;
  memory_used = others + size;
  if (size > 0) return realloc(block, size);
  free(block);
  return NULL;
}

__attribute__((no_sanitize("coverage"))) static void count_line(lua_State *L, lua_Debug *at) {
  static const char own[] = "@scripts/";
  lua_getinfo(L, "S", at);
  if (at->source[1] != own[1]) return;
  if (++lines_run > max_lines) fail("the input takes too long");
  uint32_t file = (uint32_t)at->srclen << 8 | (uint8_t)at->source[at->srclen - sizeof ".lua"];
  uint32_t place = (file << 12 | (uint32_t)at->currentline) * 2654435761U >> (32 - COUNTER_BITS);
  uint8_t *counter = &counters[place ^ last_place >> 1];
  *counter += *counter < UINT8_MAX;
  last_place = place;
}

/* (text) -> seconds, bytes, amount, period; false for each that it is not */
static int parse_units(lua_State *L) {
  size_t length = 0;
  const char *given = luaL_checklstring(L, 1, &length);
  char *text = malloc(length + (length == 0)); /* with no terminator, so that an overrun shows */
  memcpy(text, given, length);
  double values[4] = {0};
  bool read[4] = {weir_parse_duration(text, length, &values[0]),
                  weir_parse_size(text, length, &values[1]),
                  weir_parse_rate(text, length, &values[2], &values[3])};
  read[3] = read[2];
  free(text);
  for (int i = 0; i < 4; i++) read[i] ? lua_pushnumber(L, values[i]) : lua_pushboolean(L, false);
  return 4;
}

/* (text, size) -> the text masked, read in pieces of that size */
static int mask(lua_State *L) {
  size_t length = 0;
  const char *given = luaL_checklstring(L, 1, &length);
  size_t size = (size_t)luaL_checkinteger(L, 2);
  char *text = malloc(length + (length == 0)); /* with no terminator, so that an overrun shows */
  masker source = {.text = memcpy(text, given, length), .length = length};
  luaL_Buffer masked;
  luaL_buffinit(L, &masked);
  for (size_t count = size; count == size;) {
    count = mask_read(&source, luaL_prepbuffsize(&masked, size), size);
    luaL_addsize(&masked, count);
  }
  free(text);
  luaL_pushresult(&masked);
  return 1;
}

/* (text) */
static int add_secret(lua_State *L) {
  if (!secrets_add(luaL_checkstring(L, 1), lua_rawlen(L, 1))) fail("no memory for a secret");
  return 0;
}

/* (...) -> the bytes that a recorded task's arguments are known by */
static int identity(lua_State *L) {
  writer out;
  writer_open(&out, L);
  codec_write(&out, 1, CODEC_IDENTITY, "value");
  lua_pushlstring(L, out.text, out.length);
  return 1;
}

/* (metatable) */
static int new_userdata(lua_State *L) {
  lua_newuserdatauv(L, 0, 0);
  lua_pushvalue(L, 1);
  lua_setmetatable(L, -2);
  return 1;
}

/* (TZ): the C library's zone from now on */
static int set_zone(lua_State *L) {
  setenv("TZ", luaL_checkstring(L, 1), 1);
  tzset();
  return 0;
}

/* (time) -> the C library's offset from UTC */
static int offset_at(lua_State *L) {
  struct tm wall;
  if (!localtime_r(&(time_t){luaL_checkinteger(L, 1)}, &wall)) fail("no such time");
  lua_pushinteger(L, wall.tm_gmtoff);
  return 1;
}

static int open_host(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"parse_units", parse_units},   {"identity", identity},
      {"new_userdata", new_userdata}, {"set_zone", set_zone},
      {"offset_at", offset_at},       {"mask", mask},
      {"add_secret", add_secret},     {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}

static const char START[] =
    "package.path = 'scripts/?.lua;tests/?.lua'\n"
    "local target = require('fuzz.' .. os.getenv 'FUZZ_TARGET')\n"
    "for i, seed in ipairs(target.seeds()) do\n"
    "  assert(io.open(os.getenv 'FUZZ_CORPUS' .. '/seed-' .. i, 'wb')):write(seed):close()\n"
    "end\n"
    "return debug.traceback, target.check, target.max_lines";

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  (void)argc, (void)argv;
  lua_State *L = state = lua_newstate(allocate, NULL);
  luaL_openlibs(L);
  luaL_requiref(L, "fuzz.host", open_host, false);
  luaL_requiref(L, "weir.driver.codec", luaopen_weir_driver_codec, false);
  luaL_requiref(L, "weir.driver.csv", luaopen_weir_driver_csv, false);
  luaL_requiref(L, "weir.driver.fs", luaopen_weir_driver_fs, false);
  luaL_requiref(L, "weir.driver.json", luaopen_weir_driver_json, false);
  if (luaL_dostring(L, START)) fail(lua_tostring(L, -1));
  max_lines = lua_tointeger(L, -1);
  lua_pop(L, 1);
  if (max_lines > 0) lua_sethook(L, count_line, LUA_MASKLINE, 0);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  lines_run = last_place = 0;
  lua_pushvalue(state, -1);
  lua_pushlstring(state, (const char *)bytes, length);
  if (lua_pcall(state, 1, 0, -4) != LUA_OK) fail(luaL_tolstring(state, -1, NULL));
  return 0;
}
