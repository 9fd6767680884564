#include "screen.h"

#include <lualib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Erasing from the top left corner makes tmux save the screen to its history, so move off it
 * first. */
#define CLEAR "\r\033[K\033[C\033[J\r"

static struct {
  pthread_mutex_t lock;
  const runtime *_Atomic owner;
  bool has_stdout;
  bool drawn, mid_line;
  int borrowers;
  char frame[8192]; /* all that draws the lines, for one write */
} screen = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void emit(const char *text) { standard_write(standard_of(stderr), text, strlen(text)); }

/* `ends_line` is about what is to be written next. */
static void clear(bool ends_line) {
  if (!screen.owner) return;
  pthread_mutex_lock(&screen.lock);
  if (screen.drawn) emit(CLEAR);
  screen.drawn = false;
  screen.mid_line = !ends_line;
  pthread_mutex_unlock(&screen.lock);
}

void screen_clear(void) { clear(true); }

static bool is_foreground(void) {
  pid_t group = tcgetpgrp(STDERR_FILENO);
  return group < 0 || group == getpgrp();
}

static void draw(void) {
  if (screen.mid_line || screen.borrowers > 0 || !is_foreground()) return;
  if (standard_measure(standard_of(stderr)).left > 0) return; /* the terminal has stalled */
  if (screen.has_stdout) standard_flush(standard_of(stdout));
  if (screen.frame[0] || screen.drawn) emit(screen.frame[0] ? screen.frame : CLEAR);
  screen.drawn = screen.frame[0];
}

void screen_restore(void) {
  pthread_mutex_lock(&screen.lock);
  if (screen.frame[0] && !screen.drawn) draw();
  pthread_mutex_unlock(&screen.lock);
}

/* Wrapping is off while they are drawn, so that a line which is too wide cannot upset the count. */
int screen_show(lua_State *L) {
  const char *text = luaL_checkstring(L, 1);
  int breaks = 0;
  for (const char *at = text; (at = strchr(at, '\n')); at++) breaks++;
  const char *up = breaks > 0 ? lua_pushfstring(L, "\033[%dA", breaks) : "";
  const char *frame = *text ? lua_pushfstring(L, CLEAR "\033[?7l%s\033[?7h%s\r", text, up) : "";
  pthread_mutex_lock(&screen.lock);
  if (strlen(frame) < sizeof screen.frame && strcmp(frame, screen.frame) != 0) {
    memcpy(screen.frame, frame, strlen(frame) + 1);
    draw();
  }
  pthread_mutex_unlock(&screen.lock);
  return 0;
}

int screen_size(lua_State *L) {
  struct winsize size = {0};
  if (screen.owner != runtime_of(L)) return 0;
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  lua_pushinteger(L, size.ws_col ? size.ws_col : 80);
  lua_pushinteger(L, size.ws_row ? size.ws_row : 24);
  return 2;
}

int screen_lend(lua_State *L) {
  int change = (int)luaL_checkinteger(L, 1);
  pthread_mutex_lock(&screen.lock);
  screen.borrowers += change;
  bool ends_line = !screen.mid_line;
  pthread_mutex_unlock(&screen.lock);
  clear(ends_line);
  return 0;
}

void screen_before_write(const standard_stream *stream, const char *text, size_t length) {
  if (length > 0 && (screen.has_stdout || stream == standard_of(stderr))) {
    clear(text[length - 1] == '\n');
  }
}

/* The answer to a prompt ends its line. */
static int wrap_io_read(lua_State *L) {
  if (isatty(STDIN_FILENO)) clear(true);
  return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

bool screen_open(lua_State *L) {
  const runtime *rt = runtime_of(L);
  if (rt->settings.has_signals && rt->settings.progress != PROGRESS_NEVER &&
      isatty(STDERR_FILENO)) {
    const char *terminal = getenv("TERM");
    screen.has_stdout = isatty(STDOUT_FILENO);
    if (!terminal || strcmp(terminal, "dumb") != 0) screen.owner = rt;
  }
  if (!screen.owner) return false;
  lua_getglobal(L, LUA_IOLIBNAME);
  lua_getfield(L, -1, "read");
  lua_pushcclosure(L, wrap_io_read, 1);
  lua_setfield(L, -2, "read");
  lua_pop(L, 1);
  return screen.owner == rt;
}

void screen_close(const runtime *rt) {
  if (screen.owner != rt) return;
  screen_clear();
  screen.owner = NULL;
}
