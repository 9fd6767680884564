#include "write.h"

#include <errno.h>
#include <lualib.h>

#include "backpressure.h"
#include "bindings/console/screen.h"
#include "bindings/record/hold_writes.h"
#include "file.h"

/* Where Lua keeps the file of io.write. */
static const char DEFAULT_OUTPUT[] = "_IO_output";

typedef enum write_kind { PRINT, WRITE, FLUSH, PASS_ON } write_kind;

/* The context of a wait is the way, plus this if the stream is stderr. */
enum { TO_STDERR = 4 };

static int put(standard_stream *stream, const char *text, size_t length) {
  screen_before_write(stream, text, length);
  return standard_write(stream, text, length);
}

static int push_result(lua_State *L, int error) {
  errno = error;
  if (error) return luaL_fileresult(L, false, NULL);
  lua_settop(L, 1);
  return 1;
}

static int print_values(lua_State *L, standard_stream *stream) {
  int count = lua_gettop(L);
  for (int index = 1; index <= count; index++) {
    size_t length = 0;
    const char *text = luaL_tolstring(L, index, &length);
    if (index > 1) put(stream, "\t", 1);
    put(stream, text, length);
    lua_pop(L, 1);
  }
  put(stream, "\n", 1);
  standard_flush(stream);
  return 0;
}

/* Unlike `tostring`, Lua's `write` adds no ".0" to a float. */
static const char *format_number(lua_State *L, int index, char *text, size_t *length) {
  int used = lua_isinteger(L, index) ? lua_integer2str(text, *length, lua_tointeger(L, index))
                                     : lua_number2str(text, *length, lua_tonumber(L, index));
  *length = (size_t)used;
  return text;
}

/* (file, ...) */
static int write_values(lua_State *L, standard_stream *stream) {
  int error = 0;
  for (int index = 2; index <= lua_gettop(L) && !error; index++) {
    char digits[64];
    size_t length = sizeof digits;
    const char *text = lua_type(L, index) == LUA_TNUMBER ? format_number(L, index, digits, &length)
                                                         : lua_tolstring(L, index, &length);
    error = put(stream, text, length);
  }
  return push_result(L, error);
}

/* (name, bytes, writer) */
static int pass_on(lua_State *L, standard_stream *stream) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 2, &length);
  screen_before_write(stream, text, length);
  return push_result(L, standard_pass_on(stream, text, length, luaL_checkinteger(L, 3)));
}

static int write_standard(lua_State *L, int status, lua_KContext context) {
  write_kind kind = (write_kind)(context % TO_STDERR);
  standard_stream *stream = standard_of(context & TO_STDERR ? stderr : stdout);
  if (status == LUA_YIELD) backpressure_resumed(L);
  int error = kind == FLUSH ? standard_flush(stream) : 0;
  if (backpressure_must_wait(L, stream, kind == FLUSH ? 0 : STANDARD_LONG_BACKLOG)) {
    return lua_yieldk(L, 0, context, write_standard);
  }
  if (kind != FLUSH && !(context & TO_STDERR)) hold_for_stdout(runtime_of(L));
  switch (kind) {
    case PRINT: return print_values(L, stream);
    case WRITE: return write_values(L, stream);
    case PASS_ON: return pass_on(L, stream);
    case FLUSH: break;
  }
  errno = error;
  return luaL_fileresult(L, !error, NULL);
}

static int lua_print(lua_State *L) { return write_standard(L, LUA_OK, PRINT); }

int write_pass_on(lua_State *L) {
  static const char *const names[] = {"stdout", "stderr", NULL};
  return write_standard(L, LUA_OK, PASS_ON + TO_STDERR * luaL_checkoption(L, 1, NULL, names));
}

int write_flush_stdout(lua_State *L) {
  (void)L;
  standard_flush(standard_of(stdout));
  return 0;
}

/* (file, ...). The upvalue is Lua's own method, which also has the error for a bad file. */
static int use_file(lua_State *L, write_kind kind) {
  lua_CFunction original = lua_tocfunction(L, lua_upvalueindex(1));
  const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
  if (!stream || !stream->closef) return original(L);
  if (!standard_of(stream->f)) return (kind == WRITE ? file_write : file_flush)(L, original);
  return write_standard(L, LUA_OK, kind + (stream->f == stderr ? TO_STDERR : 0));
}

static void check_values(lua_State *L, int first) {
  for (int index = first; index <= lua_gettop(L); index++) {
    if (!lua_isstring(L, index)) luaL_checkstring(L, index);
  }
}

static void insert_default_output(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, DEFAULT_OUTPUT);
  const luaL_Stream *stream = lua_touserdata(L, -1);
  if (!stream->closef) luaL_error(L, "default output file is closed");
  lua_insert(L, 1);
}

static int method_write(lua_State *L) {
  check_values(L, 2);
  return use_file(L, WRITE);
}

static int method_flush(lua_State *L) { return use_file(L, FLUSH); }

static int io_write(lua_State *L) {
  check_values(L, 1);
  insert_default_output(L);
  return use_file(L, WRITE);
}

static int io_flush(lua_State *L) {
  insert_default_output(L);
  return use_file(L, FLUSH);
}

/* The stack has `io`, then the methods of files. */
static void replace(lua_State *L, const char *name, lua_CFunction in_io, lua_CFunction method) {
  lua_getfield(L, -1, name);
  lua_pushvalue(L, -1);
  lua_pushcclosure(L, in_io, 1);
  lua_setfield(L, -4, name);
  lua_pushcclosure(L, method, 1);
  lua_setfield(L, -2, name);
}

void write_open(lua_State *L) {
  lua_register(L, "print", lua_print);
  luaL_getmetatable(L, LUA_FILEHANDLE);
  lua_getglobal(L, LUA_IOLIBNAME);
  lua_getfield(L, -2, "__index");
  replace(L, "write", io_write, method_write);
  replace(L, "flush", io_flush, method_flush);
  lua_pop(L, 3);
  file_open(L);
}
