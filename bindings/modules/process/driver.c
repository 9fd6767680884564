/* The C half of weir.run. scripts/types/process_driver.lua describes what it offers. */
#include <errno.h>
#include <lauxlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "command.h"

enum { PENDING_INPUT = 1, CLEANUP, COMMAND_VALUES = CLEANUP };
enum { REAPER = 1, METATABLE };
enum { READ_SIZE = 64 << 10 };

static const char LABEL[] = "a child process";

void command_notify(void *data) {
  command *self = data;
  if (self->op) weir_op_finish(self->op);
  self->op = NULL;
}

static void close_pipes(command *self) {
  for (int i = 0; i < 3; i++) pipe_end_close(&self->pipes[i]);
}

/* The command's outputs stay open, or a child that prints as it ends would die of SIGPIPE halfway.
 */
static void stop(void *data) {
  command *self = data;
  pipe_end_close(&self->pipes[STDIN_FILENO]);
  process_group_stop(self->group);
  command_notify(self);
}

static int command_stop(lua_State *L) {
  command *self = lua_touserdata(L, 1);
  bool is_running = self->group && !self->complete;
  if (is_running) stop(self);
  lua_pushboolean(L, is_running);
  return 1;
}

/* Pushes the stream's number and what it had to read, unless that is nothing. */
static bool read_output(lua_State *L, command *self, int stream) {
  pipe_end *end = self->pipes[stream];
  /* Whoever still holds the pipe then has left the group, and is not waited for. */
  bool is_last_look = self->group->stopping && process_group_gone(self->group);
  if (!end || !(end->ready || is_last_look)) return false;
  end->ready = false;
  char chunk[READ_SIZE];
  ssize_t length = read(end->descriptor, chunk, sizeof chunk);
  if (length == 0 || (length < 0 && errno != EAGAIN) || is_last_look) {
    pipe_end_close(&self->pipes[stream]);
  }
  if (length <= 0) return false;
  lua_pushinteger(L, stream);
  lua_pushlstring(L, chunk, (size_t)length);
  return true;
}

/* Writes some of the pending input. Returns whether the child is ready for more than that. */
static bool write_input(lua_State *L, command *self) {
  pipe_end *end = self->pipes[STDIN_FILENO];
  if (!end || !end->ready || self->asked) return false;
  size_t length = 0;
  lua_getiuservalue(L, 1, PENDING_INPUT);
  const char *input = lua_tolstring(L, -1, &length);
  lua_pop(L, 1);
  if (self->written == length) return self->asked = true;
  end->ready = false;
  ssize_t count = write(end->descriptor, input + self->written, length - self->written);
  if (count >= 0) self->written += (size_t)count;
  /* A child need not read all of its input. */
  if (count < 0 && errno != EAGAIN) pipe_end_close(&self->pipes[STDIN_FILENO]);
  return false;
}

static int command_next(lua_State *L) {
  command *self = lua_touserdata(L, 1);
  weir_op *op = weir_op_prepare(L);
  int first = (self->stderr_first = !self->stderr_first) ? STDERR_FILENO : STDOUT_FILENO;
  if (read_output(L, self, first) || read_output(L, self, STDOUT_FILENO + STDERR_FILENO - first)) {
    return 2;
  }
  bool has_ended =
      self->group->stopping ? process_group_gone(self->group) : self->group->alive == 0;
  if (has_ended && !self->pipes[STDOUT_FILENO] && !self->pipes[STDERR_FILENO]) {
    self->complete = true;
    return 0;
  }
  if (write_input(L, self)) {
    lua_pushinteger(L, STDIN_FILENO);
    return 1;
  }
  for (int i = 0; i < 3; i++) {
    if (self->pipes[i] && !self->pipes[i]->ready) pipe_end_watch(self->pipes[i]);
  }
  self->op = op;
  return weir_op_wait(L, op, LABEL, stop, self, command_next);
}

static int command_feed(lua_State *L) {
  command *self = lua_touserdata(L, 1);
  lua_settop(L, 2);
  if (lua_isnil(L, 2)) pipe_end_close(&self->pipes[STDIN_FILENO]);
  lua_setiuservalue(L, 1, PENDING_INPUT);
  self->written = 0;
  self->asked = false;
  command_notify(self);
  return 0;
}

static int command_status(lua_State *L) {
  const command *self = lua_touserdata(L, 1);
  int status = self->group->stages[lua_tointeger(L, 2) - 1].status;
  if (WIFSIGNALED(status)) lua_pushnil(L);
  lua_pushinteger(L, WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
  return WIFSIGNALED(status) ? 2 : 1;
}

static int command_collect(lua_State *L) {
  command *self = lua_touserdata(L, 1);
  if (!self->group) return 0;
  if (!self->complete) process_group_stop(self->group);
  close_pipes(self);
  process_group_release(self->group);
  self->group = NULL;
  return 0;
}

static int command_close(lua_State *L) {
  command *self = lua_touserdata(L, 1);
  if (self->group && !self->complete && !process_group_gone(self->group)) {
    process_group_stop(self->group);
    close_pipes(self);
    self->op = weir_op_prepare_cleanup(L);
    if (!self->op) return 0; /* then the end of the attempt waits for it */
    return weir_op_wait(L, self->op, LABEL, NULL, NULL, command_close);
  }
  lua_getiuservalue(L, 1, CLEANUP);
  weir_undefer(L, -1);
  return command_collect(L);
}

static int start(lua_State *L) {
  return command_start(L, *(reaper **)lua_touserdata(L, lua_upvalueindex(REAPER)));
}

/* (number of stages, seconds from SIGTERM to SIGKILL [, the children's limit on descriptors]) */
static int command_new(lua_State *L) {
  int stage_count = (int)luaL_checkinteger(L, 1);
  double kill_after_ms = luaL_checknumber(L, 2) * 1e3;
  rlim_t descriptor_limit = (rlim_t)luaL_optinteger(L, 3, 0);
  weir_op_prepare(L); /* so that a cancelled task starts nothing */
  command *self = lua_newuserdatauv(L, sizeof *self, COMMAND_VALUES);
  *self = (command){.descriptor_limit = descriptor_limit};
  lua_pushvalue(L, lua_upvalueindex(METATABLE));
  lua_setmetatable(L, -2);
  weir_defer(L, -1);
  lua_setiuservalue(L, -2, CLEANUP);
  uint64_t kill_delay_ms = kill_after_ms < (double)INT32_MAX ? (uint64_t)kill_after_ms : INT32_MAX;
  self->group = process_group_new(weir_uv_loop(L), stage_count, kill_delay_ms);
  if (!self->group) return raise_out_of_memory(L);
  self->group->on_change = command_notify;
  self->group->owner = self;
  return 1;
}

static int reaper_collect(lua_State *L) {
  reaper **children = lua_touserdata(L, 1);
  if (*children) reaper_close(*children);
  return 0;
}

static void push_reaper(lua_State *L) {
  reaper **children = push_box(L, reaper_collect);
  *children = reaper_open(weir_uv_loop(L));
  if (!*children) raise_out_of_memory(L);
}

WEIR_API int luaopen_weir_driver_process(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"start", start},           {"next", command_next},
      {"feed", command_feed},     {"stop", command_stop},
      {"status", command_status}, {"__close", command_close},
      {"__gc", command_collect},  {NULL, NULL},
  };
  lua_newtable(L);
  push_reaper(L);
  lua_newtable(L);
  lua_pushvalue(L, -2);
  luaL_setfuncs(L, methods, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_pushcclosure(L, command_new, 2);
  lua_setfield(L, -2, "command");
  lua_pushinteger(L, MAX_STAGES);
  lua_setfield(L, -2, "max_stages");
  return 1;
}
