#include "stream.h"

#include "bindings/task/unseen.h"
#include "bindings/wait/wait.h"
#include "engine/pace.h"
#include "floor.h"
#include "group.h"
#include "task_new.h"

/* The user values. EARLY has the tasks of an ordered stream that have ended before their turn. */
enum { GROUP = 1, EARLY, CONCLUDE, CLOSE, STREAM_VALUES = CLOSE };

/* The feeder's tag in the group. The tasks have their index. */
enum { FEEDER = 0 };

struct stream {
  const void *tag; /* tells it from other userdata */
  group *members;
  weir_fiber *paused_feeder; /* or NULL */
  lua_Integer given;         /* tasks handed out, or dropped by a drain */
  lua_Integer early_count;
  bool is_ordered, is_drained, is_closed;
};

static const char TAG = 0;

static stream *check_self(lua_State *L) {
  stream *self = lua_touserdata(L, 1);
  if (!self || lua_rawlen(L, 1) != sizeof *self || self->tag != &TAG) {
    weir_bad_value(L, 1, "self", "a stream");
  }
  return self;
}

bool stream_pause(lua_State *L, stream *self, lua_Integer count) {
  const weir_group *members = &self->members->core;
  const weir_queue *fed = members->queue;
  if (count - self->given - fed->capacity < fed->bounds.limit && !weir_pace_is_full(members)) {
    return false;
  }
  self->paused_feeder = &wait_check(L)->fiber;
  weir_fiber_park(self->paused_feeder, WEIR_WAIT_BACKGROUND, "the reader of its stream", NULL);
  return true;
}

void stream_end_pause(lua_State *L, stream *self) {
  self->paused_feeder = NULL;
  wait_end(L);
}

static bool is_drained(const task *member) {
  return member->core.outcome == WEIR_CANCELLED && member->core.reason == WEIR_REASON_DRAINED;
}

/* Pushes the task whose turn it is, if that has ended early. Else NULL. */
WEIR_OUT_OF_LINE static task *take_early(lua_State *L, stream *self) {
  lua_getiuservalue(L, 1, EARLY);
  if (lua_rawgeti(L, -1, self->given + 1) == LUA_TNIL) {
    lua_pop(L, 2);
    return NULL;
  }
  lua_pushnil(L);
  lua_rawseti(L, -3, self->given + 1);
  lua_remove(L, -2);
  self->early_count--;
  self->members->core.pace.unread_bytes -= task_result_bytes(L, lua_gettop(L));
  return lua_touserdata(L, -1);
}

/* Keeps the member that finished first for its turn. With no memory for that, it stays a member. */
WEIR_OUT_OF_LINE static void keep_early(lua_State *L, stream *self, task *member) {
  lua_getiuservalue(L, 1, EARLY);
  task_push_handle(L, &member->core);
  int64_t bytes = task_result_bytes(L, lua_gettop(L));
  lua_rawseti(L, -2, task_extras_of(member)->tag);
  group_take(L, self->members);
  lua_pop(L, 2);
  self->early_count++;
  self->members->core.pace.unread_bytes += bytes;
}

/* Pushes the next task to hand out, if one has ended. Else NULL. */
static task *take_next(lua_State *L, stream *self) {
  task *early = self->early_count > 0 ? take_early(L, self) : NULL;
  if (early) return early;
  wait_end(L);
  for (weir_task *core; !self->is_closed && (core = weir_group_peek(&self->members->core));) {
    lua_Integer index = task_extras_of(task_of(core))->tag;
    self->is_drained |= is_drained(task_of(core));
    if (index == FEEDER) {
      group_take(L, self->members);
      lua_pop(L, 1);
    } else if (self->is_ordered && index != self->given + 1) {
      keep_early(L, self, task_of(core));
    } else {
      return group_take(L, self->members);
    }
  }
  return NULL;
}

static int return_nothing(lua_State *L, int status, lua_KContext unused) {
  (void)L;
  (void)status;
  (void)unused;
  return 0;
}

/* Calls one of the Lua functions with the value on top. */
static int finish_with(lua_State *L, int function) {
  lua_getiuservalue(L, 1, function);
  lua_insert(L, -2);
  lua_callk(L, 1, 0, 0, return_nothing);
  return 0;
}

static void note_read(stream *self) {
  self->given++;
  weir_pace_read(&self->members->core);
  weir_fiber *feeder = self->paused_feeder;
  if (feeder && weir_fiber_parked(feeder)) weir_fiber_wake(feeder);
}

/* The task is on top. */
static int hand_out(lua_State *L, const task *member) {
  if (lua_getiuservalue(L, -1, task_item_position(member)) >= LUA_TSTRING) {
    lua_pushnil(L); /* a handle that the reader keeps must not keep the item too */
    lua_setiuservalue(L, -3, task_item_position(member));
  }
  lua_pushinteger(L, task_extras_of(member)->tag);
  return 3;
}

static int read_resumed(lua_State *L, int status, lua_KContext context);

static int read_next(lua_State *L, stream *self) {
  for (const task *member; (member = take_next(L, self)); lua_pop(L, 1)) {
    note_read(self);
    /* What a drain has cancelled never began. The error at the end stands for it. */
    if (!is_drained(member)) return hand_out(L, member);
  }
  if (!self->is_closed && weir_group_busy(&self->members->core)) {
    weir_group_await(&self->members->core, &wait_check(L)->fiber);
    return lua_yieldk(L, 0, 0, read_resumed);
  }
  lua_pushboolean(L, self->is_drained);
  return finish_with(L, CONCLUDE);
}

static int read_resumed(lua_State *L, int status, lua_KContext context) {
  wait_resumed(L, status, context);
  return read_next(L, lua_touserdata(L, 1));
}

/* stream() -> task, item, index */
WEIR_HOT static int stream_call(lua_State *L) { return read_next(L, check_self(L)); }

static int stream_close(lua_State *L) {
  stream *self = check_self(L);
  self->is_closed = true;
  self->early_count = 0;
  lua_settop(L, 2);
  lua_pushnil(L);
  lua_setiuservalue(L, 1, EARLY);
  return finish_with(L, CLOSE);
}

/* Pops a task that has ended. */
static void dismiss(lua_State *L) {
  const task *member = lua_touserdata(L, -1);
  if (member->core.outcome == WEIR_FAILED) {
    lua_getiuservalue(L, -1, TASK_FIRST_VALUE);
    failure_see(L, -1);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

int stream_dismiss_unread(lua_State *L) {
  const stream *self = check_self(L);
  if (self->is_closed) return 0;
  if (lua_getiuservalue(L, 1, EARLY) == LUA_TTABLE) {
    for (lua_pushnil(L); lua_next(L, -2);) dismiss(L);
  }
  const weir_list *finished = &self->members->core.finished;
  for (weir_list *link = finished->next; link != finished; link = link->next) {
    task_push_handle(L, weir_container_of(link, weir_task_options, member)->task);
    dismiss(L);
  }
  return 0;
}

static void push_metatable(lua_State *L) {
  static const luaL_Reg metamethods[] = {
      {"__call", stream_call},
      {"__close", stream_close},
      {NULL, NULL},
  };
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, metamethods) != LUA_TNIL) return;
  lua_pop(L, 1);
  luaL_newlib(L, metamethods);
  lua_newtable(L);
  lua_setfield(L, -2, "__index");
  lua_pushliteral(L, "weir.stream");
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "__name");
  lua_setfield(L, -2, "__metatable");
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, metamethods);
}

int stream_new(lua_State *L) {
  lua_settop(L, STREAM_VALUES);
  stream *self = lua_newuserdatauv(L, sizeof *self, STREAM_VALUES);
  *self = (stream){&TAG, lua_touserdata(L, GROUP), .is_ordered = lua_toboolean(L, EARLY)};
  if (self->is_ordered) {
    lua_newtable(L);
    lua_replace(L, EARLY);
  }
  for (int value = GROUP; value <= STREAM_VALUES; value++) {
    lua_pushvalue(L, value);
    lua_setiuservalue(L, -2, value);
  }
  push_metatable(L);
  lua_setmetatable(L, -2);
  weir_pace_begin(&self->members->core);
  return 1;
}
