/* Turns the arguments of command:start, which Lua has checked, into running processes. */
#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../common/error_code.h"
#include "command.h"

enum { COMMAND = 1, STAGES, DIRECTORY, VARIABLES, STDIO };

/* The children's descriptors. All are opened before the first start, so that running short of
 * them leaves nothing half done. */
typedef struct plumbing {
  int stdio[3];
  int between[MAX_STAGES][2];
  int opened[2 * MAX_STAGES + 3];
  int opened_count;
  const char *failed_path;
} plumbing;

/* Pushes a userdata with the words of the list on top, which keeps the strings alive. */
static const char **push_argv(lua_State *L) {
  size_t count = lua_rawlen(L, -1);
  const char **argv = lua_newuserdatauv(L, (count + 1) * sizeof *argv, 0);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, -2, (lua_Integer)i + 1);
    argv[i] = lua_tostring(L, -1);
    lua_pop(L, 1);
  }
  argv[count] = NULL;
  return argv;
}

/* VARIABLES maps each name to "name=value", or to false. */
static const char *const *push_environment(lua_State *L) {
  if (lua_isnil(L, VARIABLES)) return (const char *const *)environ;
  size_t most = 1;
  for (char **entry = environ; *entry; entry++) most++;
  for (lua_pushnil(L); lua_next(L, VARIABLES); lua_pop(L, 1)) most++;
  const char **merged = lua_newuserdatauv(L, most * sizeof *merged, 0);
  size_t count = 0;
  for (char **entry = environ; *entry; entry++) {
    lua_pushlstring(L, *entry, strcspn(*entry, "="));
    if (lua_rawget(L, VARIABLES) == LUA_TNIL) merged[count++] = *entry;
    lua_pop(L, 1);
  }
  for (lua_pushnil(L); lua_next(L, VARIABLES); lua_pop(L, 1)) {
    if (lua_type(L, -1) == LUA_TSTRING) merged[count++] = lua_tostring(L, -1);
  }
  merged[count] = NULL;
  return merged;
}

static int keep(plumbing *pipes, int descriptor) {
  return pipes->opened[pipes->opened_count++] = descriptor;
}

static int open_pipe_end(lua_State *L, command *self, plumbing *pipes, int target) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return errno;
  bool writes = target == STDIN_FILENO;
  pipes->stdio[target] = keep(pipes, ends[!writes]);
  pipe_end *ours = pipe_end_open(weir_uv_loop(L), ends[writes], writes ? UV_WRITABLE : UV_READABLE);
  if (!ours) {
    close(ends[writes]);
    return ENOMEM;
  }
  ours->on_ready = command_notify;
  ours->owner = self;
  self->pipes[target] = ours;
  return 0;
}

static int open_file(plumbing *pipes, int target, const char *path) {
  int access = target == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
  /* Opening a named pipe must not block the loop; the child then gets a usual descriptor. */
  int descriptor = open(path, access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
  if (descriptor < 0) {
    pipes->failed_path = path;
    return errno;
  }
  fcntl(descriptor, F_SETFL, 0);
  pipes->stdio[target] = keep(pipes, descriptor);
  return 0;
}

static bool is_same_file(int a, int b) {
  struct stat first;
  struct stat second;
  return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

/* Each of the three is true for a pipe, false to inherit, or a path. */
static int plumb(lua_State *L, command *self, plumbing *pipes, int stage_count) {
  for (int target = 0; target < 3; target++) {
    int index = STDIO + target;
    int error = 0;
    if (lua_type(L, index) != LUA_TSTRING) {
      pipes->stdio[target] = LAUNCH_INHERIT;
      if (lua_toboolean(L, index)) error = open_pipe_end(L, self, pipes, target);
    } else {
      error = open_file(pipes, target, lua_tostring(L, index));
    }
    if (error) return error;
  }
  /* With two descriptors of one file, each stream would write over the other. */
  if (lua_isstring(L, STDIO + STDOUT_FILENO) && lua_isstring(L, STDIO + STDERR_FILENO) &&
      is_same_file(pipes->stdio[STDOUT_FILENO], pipes->stdio[STDERR_FILENO])) {
    pipes->stdio[STDERR_FILENO] = pipes->stdio[STDOUT_FILENO];
  }
  for (int i = 0; i + 1 < stage_count; i++) {
    if (pipe2(pipes->between[i], O_CLOEXEC) != 0) return errno;
    keep(pipes, pipes->between[i][0]);
    keep(pipes, pipes->between[i][1]);
  }
  return 0;
}

/* Returns nothing; or an error's code, its text, the path that caused it, and how many stages
 * have started all the same. */
int command_start(lua_State *L, reaper *children) {
  command *self = lua_touserdata(L, COMMAND);
  int stage_count = (int)lua_rawlen(L, STAGES);
  luaL_argcheck(L, self->group && stage_count <= MAX_STAGES, STAGES, "cannot be started");
  lua_settop(L, STDIO + 2);
  const char *const *environment = push_environment(L);
  const char **argvs[MAX_STAGES];
  lua_createtable(L, stage_count, 0);
  for (int i = 0; i < stage_count; i++) {
    lua_rawgeti(L, STAGES, i + 1);
    argvs[i] = push_argv(L);
    lua_rawseti(L, -3, i + 1);
    lua_pop(L, 1);
  }

  /* Nothing may raise while the descriptors have no owner. */
  plumbing pipes = {0};
  int error = plumb(L, self, &pipes, stage_count);
  for (int i = 0; i < stage_count && !error; i++) {
    int input = i == 0 ? pipes.stdio[STDIN_FILENO] : pipes.between[i - 1][0];
    int output = i + 1 == stage_count ? pipes.stdio[STDOUT_FILENO] : pipes.between[i][1];
    launch next = {argvs[i], environment, lua_tostring(L, DIRECTORY),
                   .stdio = {input, output, pipes.stdio[STDERR_FILENO]},
                   .descriptors = self->descriptor_limit};
    error = process_group_start(self->group, children, &next);
    if (error) pipes.failed_path = next.bad_directory ? next.directory : next.argv[0];
  }
  while (pipes.opened_count > 0) close(pipes.opened[--pipes.opened_count]);
  if (!error) return 0;

  for (int target = 0; target < 3; target++) pipe_end_close(&self->pipes[target]);
  push_error_code(L, error);
  lua_pushstring(L, pipes.failed_path);
  lua_pushinteger(L, self->group->started);
  return 4;
}
