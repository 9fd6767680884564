#include "file.h"

#include <errno.h>
#include <lualib.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>

#include "bindings/base/bundled.h"
#include "bindings/base/descriptors.h"
#include "bindings/console/failure_handler.h"
#include "bindings/modules/common/error_code.h"
#include "bindings/queue/drain.h"
#include "bindings/record/hold.h"
#include "bindings/record/hold_writes.h"
#include "bindings/text/label.h"
#include "draft.h"
#include "floor.h"

enum { NAME = 1, DRAFT, FILE_VALUES = DRAFT };

/* A userdata that Lua takes for one of its own files. */
typedef struct file {
  luaL_Stream stream;
  lua_CFunction close; /* Lua's own */
  weir_list link;      /* among the runtime's written files */
  hold_buffer buffer;
  const char *name;
  draft *draft;      /* that it is in, or NULL */
  int64_t opener_id; /* of the record that opened it, or 0 */
  int error;         /* the errno of its first failure */
  bool has_unseen_failure;
  bool is_emptied; /* by opening it, so also by the next run */
  bool is_pipe, is_from_drain;
  bool is_dropped; /* it is being closed by `<close>` or the collector */
} file;

static int close_file(lua_State *L);

static void note_failure(file *self, int error) {
  if (!self->error) self->has_unseen_failure = true;
  if (!self->error) self->error = error ? error : EIO;
  if (self->draft && !self->draft->error) self->draft->error = self->error;
}

/* A failure stays, since what stdio had in its buffer is then lost. */
static bool flush(file *self) {
  errno = 0;
  if (fflush(self->stream.f) != 0) note_failure(self, errno);
  return !self->error;
}

static bool flush_buffer(hold_buffer *buffer) {
  return flush(weir_container_of(buffer, file, buffer));
}

/* Whether the script makes any use of what the running C function returns. */
static bool result_is_used(lua_State *L) {
  bundled_push_field(L, "weir.code.results", "are_used");
  lua_call(L, 0, 1);
  bool is_used = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return is_used;
}

static int return_failure(lua_State *L, int error) {
  errno = error;
  return luaL_fileresult(L, false, NULL);
}

static file *test_file(lua_State *L) {
  const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
  return stream && stream->closef == close_file ? lua_touserdata(L, 1) : NULL;
}

static void before_writing(lua_State *L, file *self) {
  if (self->draft) {
    draft_note_write(L, self->draft);
  } else if (self->is_pipe) {
    hold_refuse(L, self->opener_id, HOLD_COMMAND, self->name);
  } else if (self->is_emptied) {
    hold_refuse(L, self->opener_id, HOLD_EMPTIED_FILE, self->name);
  }
  hold_for_buffer(runtime_of(L), &self->buffer);
}

/* A file of a C module has no place for a hold, so a recorded task writes straight through. */
static int write_foreign(lua_State *L, lua_CFunction original) {
  runtime *rt = runtime_of(L);
  int count = original(L);
  const luaL_Stream *stream = lua_touserdata(L, 1);
  if (hold_current(rt) && (count > 1 || fflush(stream->f) != 0)) hold_invalidate(rt);
  return count;
}

int file_write(lua_State *L, lua_CFunction original) {
  file *self = test_file(L);
  if (!self) return write_foreign(L, original);
  if (hold_is_possible(runtime_of(L))) before_writing(L, self);
  if (original(L) == 1) return 1;
  int error = (int)lua_tointeger(L, -1);
  note_failure(self, error);
  self->has_unseen_failure = !result_is_used(L);
  return return_failure(L, error);
}

int file_flush(lua_State *L, lua_CFunction original) {
  file *self = test_file(L);
  if (!self) return original(L);
  if (flush(self)) return luaL_fileresult(L, true, NULL);
  if (self->has_unseen_failure) self->has_unseen_failure = !result_is_used(L);
  return return_failure(L, self->error);
}

static int call_original(lua_State *L) { return lua_tocfunction(L, lua_upvalueindex(1))(L); }

/* For the methods in which stdio flushes by itself, and would drop a failure of that. */
static int flush_first(lua_State *L) {
  file *self = test_file(L);
  const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
  if (self && __fpending(stream->f) > 0) flush(self);
  if (stream && stream->closef && standard_of(stream->f)) standard_flush(standard_of(stream->f));
  return call_original(L);
}

static void report(runtime *rt, const file *self) {
  label name = {0};
  label_add_text(&name, self->name, strlen(self->name), sizeof name.text);
  char message[2 * sizeof name.text];
  snprintf(message, sizeof message, "cannot write to '%s': %s", name.text, strerror(self->error));
  failure_of_run(rt, "io", message);
  rt->lost_output = true;
}

/* Lua calls it for `close`, `<close>` and the collector alike, and never twice. */
static int close_file(lua_State *L) {
  file *self = lua_touserdata(L, 1);
  flush(self);
  weir_list_remove(&self->link);
  int count = self->close(L);
  bool has_closed = lua_toboolean(L, -count);
  if (!has_closed && !self->is_pipe) note_failure(self, (int)lua_tointeger(L, -1));
  /* A command that ends well without reading everything has lost nothing. */
  if (has_closed && self->is_pipe) self->error = 0;
  if (!has_closed && self->draft) note_failure(self, EIO);
  hold_release_buffer(&self->buffer, !self->error);
  if (!self->error) return count;
  bool will_be_raised = self->draft && self->draft->is_open;
  if (self->has_unseen_failure && !will_be_raised && (self->is_dropped || !result_is_used(L))) {
    report(runtime_of(L), self);
  }
  return self->is_pipe ? count : return_failure(L, self->error);
}

static int collect(lua_State *L) {
  file *self = test_file(L);
  if (self) self->is_dropped = true;
  return call_original(L);
}

static int leave_block_now(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  return collect(L);
}

/* (file, error or nil) */
static int leave_block(lua_State *L) {
  const file *self = test_file(L);
  bool is_shared = self ? !self->is_from_drain : !lua_isnoneornil(L, 2);
  return is_shared ? drain_wait_for_tasks(L, 2, leave_block_now) : collect(L);
}

static bool is_regular(FILE *stream) {
  struct stat status;
  return fstat(fileno(stream), &status) == 0 && S_ISREG(status.st_mode);
}

/* Replaces the file of Lua's on top with one of ours. Its name is at index 1. */
static file *take_over(lua_State *L) {
  runtime *rt = runtime_of(L);
  luaL_Stream *taken = lua_touserdata(L, -1);
  file *self = lua_newuserdatauv(L, sizeof *self, FILE_VALUES);
  *self = (file){.name = lua_tostring(L, 1), .buffer.flush = flush_buffer};
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, NAME);
  self->draft = draft_push(L, self->name);
  lua_setiuservalue(L, -2, DRAFT);
  luaL_setmetatable(L, LUA_FILEHANDLE);
  self->stream = (luaL_Stream){taken->f, close_file};
  self->close = taken->closef;
  taken->closef = NULL;
  self->opener_id = hold_current_id(rt);
  self->is_from_drain = rt->loop.draining;
  weir_list_append(&output_floor_of(rt)->written_files, &self->link);
  if (self->draft) draft_note_write(L, self->draft);
  return self;
}

static int io_open(lua_State *L) {
  const char *mode = luaL_optstring(L, 2, "r");
  int count = call_original(L);
  if (count > 1 || !strpbrk(mode, "wa+")) return count;
  file *self = take_over(L);
  self->is_emptied = mode[0] == 'w' && is_regular(self->stream.f);
  return 1;
}

static int io_popen(lua_State *L) {
  const char *mode = luaL_optstring(L, 2, "r");
  lua_settop(L, 2);
  lua_pushvalue(L, 1);
  descriptors_limit_command(L, 1);
  int count = call_original(L);
  lua_copy(L, 3, 1);
  if (count == 1 && mode[0] == 'w') take_over(L)->is_pipe = true;
  return count;
}

static int io_tmpfile(lua_State *L) {
  lua_settop(L, 0);
  lua_pushliteral(L, "a temporary file");
  int count = call_original(L);
  if (count == 1) take_over(L)->is_emptied = true;
  return count;
}

static int io_output(lua_State *L) {
  bool opens = lua_isstring(L, 1);
  call_original(L);
  if (!opens) return 1;
  file *self = take_over(L);
  self->is_emptied = is_regular(self->stream.f);
  lua_replace(L, 1);
  return call_original(L);
}

int file_finish_draft(lua_State *L) {
  const draft *finished = lua_touserdata(L, 1);
  const char *reason = NULL;
  weir_list_each (link, &output_floor_of(runtime_of(L))->written_files) {
    file *each = weir_container_of(link, file, link);
    if (each->draft != finished) continue;
    if (each->is_pipe) reason = "a command of io.popen is still writing to it";
    flush(each);
    each->has_unseen_failure = false;
  }
  if (!finished->error) {
    lua_pushstring(L, reason);
    return 1;
  }
  push_error_code(L, finished->error);
  lua_insert(L, -2);
  return 2;
}

int file_flush_all(lua_State *L) {
  standard_flush(standard_of(stdout));
  weir_list_each (link, &output_floor_of(runtime_of(L))->written_files) {
    file *each = weir_container_of(link, file, link);
    if (flush(each) || !each->has_unseen_failure || each->is_pipe) continue;
    each->has_unseen_failure = false;
    int error = each->error;
    lua_pushstring(L, each->name);
    push_error_code(L, error);
    return 3;
  }
  return 0;
}

/* Replaces functions of the table on top, which it pops. Each gets the original as its upvalue. */
static void wrap(lua_State *L, const luaL_Reg *wrappers) {
  for (; wrappers->name; wrappers++) {
    lua_getfield(L, -1, wrappers->name);
    lua_pushcclosure(L, wrappers->func, 1);
    lua_setfield(L, -2, wrappers->name);
  }
  lua_pop(L, 1);
}

void file_open(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"open", io_open},     {"popen", io_popen}, {"tmpfile", io_tmpfile},
      {"output", io_output}, {NULL, NULL},
  };
  static const luaL_Reg methods[] = {{"seek", flush_first},
                                     {"setvbuf", flush_first},
                                     {"read", flush_first},
                                     {"lines", flush_first},
                                     {NULL, NULL}};
  static const luaL_Reg metamethods[] = {{"__gc", collect}, {"__close", leave_block}, {NULL, NULL}};
  lua_getglobal(L, LUA_IOLIBNAME);
  wrap(L, functions);
  luaL_getmetatable(L, LUA_FILEHANDLE);
  lua_getfield(L, -1, "__index");
  wrap(L, methods);
  wrap(L, metamethods);
}
