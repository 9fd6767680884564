#include "names.h"

#include <string.h>

#include "bindings/text/mask.h"
#include "bindings/text/script_line.h"
#include "chain.h"
#include "task.h"

enum { MAX_NAME_LENGTH = 200 };

static void add_string(label *to, lua_State *L, int index) {
  size_t length = 0;
  const char *text = lua_tolstring(L, index, &length);
  label_add_text(to, text, length, MAX_NAME_LENGTH);
}

/* A string, a list of words, or a list of those. */
static void add_command(label *to, lua_State *L, bool may_nest) {
  if (lua_type(L, -1) == LUA_TSTRING) {
    add_string(to, L, -1);
  } else if (!lua_istable(L, -1)) {
    label_add_value(to, L, -1);
  } else {
    bool is_secret = false;
    for (int i = 1; to->length < MAX_NAME_LENGTH; i++) {
      int type = lua_rawgeti(L, -1, i);
      if (type != LUA_TNIL && i > 1) label_add(to, type == LUA_TTABLE ? " | " : " ");
      if (type != LUA_TNIL && is_secret) {
        label_add(to, MASK);
      } else if (type != LUA_TNIL && (type != LUA_TTABLE || may_nest)) {
        add_command(to, L, false);
      }
      is_secret = label_is_secret_option(L, -1);
      lua_pop(L, 1);
      if (type == LUA_TNIL) return;
    }
    label_add(to, " ...");
  }
}

static bool is_command(lua_State *L, int step) {
  const void *const *commands = task_floor_of(runtime_of(L))->commands;
  const void *address = lua_topointer(L, step);
  return address && (address == commands[0] || address == commands[1]);
}

/* Looks for the function on top among a module's fields. */
static bool add_field_name(label *to, lua_State *L, const char *module, const char *prefix) {
  int top = lua_gettop(L);
  bool found = false;
  lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (lua_getfield(L, -1, module) == LUA_TTABLE) {
    for (lua_pushnil(L); !found && lua_next(L, top + 2); lua_pop(L, 1)) {
      found = lua_rawequal(L, top, -1) && lua_type(L, -2) == LUA_TSTRING;
      if (found) label_add(to, "%s%s", prefix, lua_tostring(L, -2));
    }
  }
  lua_settop(L, top);
  return found;
}

/* The step is on top. */
static void add_step(label *to, lua_State *L) {
  if (lua_type(L, -1) == LUA_TSTRING) {
    add_string(to, L, -1);
    return;
  }
  if (!lua_isfunction(L, -1)) {
    label_add(to, "[callable]");
    return;
  }
  lua_Debug function;
  lua_pushvalue(L, -1);
  lua_getinfo(L, ">S", &function);
  if (script_owns_frame(&function)) {
    label_add(to, "%s:%d", function.short_src, function.linedefined);
  } else if (!add_field_name(to, L, "weir", "weir.") && !add_field_name(to, L, LUA_GNAME, "")) {
    label_add(to, "%s", function.short_src);
  }
}

/* Pushes the first step, or the name that stands for it. */
static void push_first_step(lua_State *L, int handle) {
  lua_getiuservalue(L, handle, TASK_BODY);
  chain_descend(L);
}

void names_add_task(label *to, lua_State *L, int handle) {
  handle = lua_absindex(L, handle);
  if (task_get(L, handle, TASK_NAME) == LUA_TSTRING) {
    add_string(to, L, -1);
  } else {
    lua_pop(L, 1);
    push_first_step(L, handle);
    const task *self = lua_touserdata(L, handle);
    if (is_command(L, -1) && !self->core.outcome) {
      lua_pop(L, 1);
      task_push_first_value(L, handle);
      add_command(to, L, true);
    } else {
      add_step(to, L);
    }
  }
  lua_pop(L, 1);
}

/* Whether the label shows the text as a word of its own. */
static bool shows(const label *name, const char *text) {
  const char *at = text[0] ? strstr(name->text, text) : NULL;
  if (!at) return false;
  return (at == name->text || strchr(" -_/#", at[-1])) && strchr(" ", at[strlen(text)]);
}

void names_add_argument(label *to, lua_State *L, int handle) {
  handle = lua_absindex(L, handle);
  const task *self = lua_touserdata(L, handle);
  if (self->core.outcome || &self->core == runtime_of(L)->main_task) return;
  int type = task_push_first_value(L, handle);
  label shown = {0};
  if (type == LUA_TSTRING || type == LUA_TNUMBER || type == LUA_TTABLE) {
    label command = {0};
    add_command(&command, L, true);
    if (!shows(to, command.text)) label_add_value(&shown, L, -1);
  }
  if (shown.length > 0) label_add(to, " (%s)", shown.text);
  lua_pop(L, 1);
}

const char *names_split(label *title, size_t name_length) {
  if (title->length < name_length + strlen(" ()")) return NULL;
  char *first = title->text + name_length + strlen(" (");
  char *end = title->text + title->length - strlen(")");
  bool is_quoted = *first == '"' && end[-1] == '"' && end - first > 1;
  title->text[name_length] = *(end - is_quoted) = '\0';
  return first + is_quoted;
}

bool names_push_task(lua_State *L, int handle) {
  if (task_get(L, handle, TASK_NAME) == LUA_TSTRING) return true;
  lua_pop(L, 1);
  label name = {0};
  names_add_task(&name, L, handle);
  lua_pushlstring(L, name.text, name.length);
  return false;
}

static int fix_name(lua_State *L) {
  names_push_task(L, 1);
  lua_setiuservalue(L, 1, TASK_BODY);
  return 0;
}

static bool runs_command(lua_State *L, int handle) {
  push_first_step(L, handle);
  bool found = is_command(L, -1);
  lua_pop(L, 1);
  return found;
}

WEIR_OUT_OF_LINE bool names_is_command(lua_State *L, const task *anchored) {
  return runs_command(anchor_stack(&runtime_of(L)->anchors, anchored->anchor),
                      anchor_index(anchored->anchor));
}

WEIR_OUT_OF_LINE void names_fix_command(lua_State *L, int handle) {
  if (!runs_command(L, handle)) return;
  ((task *)lua_touserdata(L, handle))->is_reusable = false; /* it loses its body */
  lua_pushvalue(L, handle);
  runtime_try(L, fix_name, 1, 0);
}

static void note_commands(lua_State *L, const char *module) {
  if (strcmp(module, "weir.process") != 0) return;
  lua_getfield(L, -1, "run");
  lua_getfield(L, -2, "capture");
  task_floor_of(runtime_of(L))->commands[0] = lua_topointer(L, -2);
  task_floor_of(runtime_of(L))->commands[1] = lua_topointer(L, -1);
  lua_pop(L, 2);
}

void names_open(runtime *rt) { rt->hooks.module_loaded = note_commands; }
