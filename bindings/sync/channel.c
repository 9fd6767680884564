#include "channel.h"

#include <limits.h>

#include "bindings/base/check.h"
#include "bindings/base/no_memory.h"
#include "bindings/queue/drain.h"
#include "bindings/record/hold.h"
#include "bindings/record/hold_writes.h"
#include "bindings/wait/wait.h"
#include "class.h"
#include "engine/channel.h"

/* The values lie in a ring of Lua values, where the collector and the walk at the memory cap both
 * see them. The ring is the channel's last user values, which are the quickest to reach, until it
 * outgrows them and moves to a table. */
typedef struct channel {
  const object_class *class;
  weir_channel core;
  int64_t record_id; /* of the recorded work that made it */
  int size;          /* of the ring */
  int own_size;      /* of the ring in its user values */
  int first;         /* the place of the oldest value, from 0 */
} channel;

static const object_class CLASS = {"weir.channel", "a channel", sizeof(channel)};

/* A channel's user values. */
enum { FAILURE = 1, LARGE_RING, OWN_RING };

/* A channel of up to MAX_SMALL_CAPACITY gets its whole ring at once. A larger one starts with
 * FIRST_RING, and doubles that as it fills. A ring of over MAX_IDLE_RING is dropped once empty. */
enum { MAX_SMALL_CAPACITY = 128, FIRST_RING = 16, MAX_IDLE_RING = 1 << 16 };

/* The stack of a method. */
enum { SELF = 1, VALUE };

/* The place of the value that has this many before it. */
static int ring_place(const channel *self, int64_t offset) {
  int64_t place = self->first + offset;
  return (int)(place < self->size ? place : place - self->size);
}

/* Pops a value into the ring. */
static void ring_store(lua_State *L, const channel *self, int place) {
  if (self->size == self->own_size) {
    lua_setiuservalue(L, SELF, OWN_RING + place);
    return;
  }
  lua_getiuservalue(L, SELF, LARGE_RING);
  lua_insert(L, -2);
  lua_rawseti(L, -2, place + 1);
  lua_pop(L, 1);
}

/* Moves a value from the ring to the stack. */
static void ring_take(lua_State *L, const channel *self, int place) {
  if (self->size == self->own_size) {
    lua_getiuservalue(L, SELF, OWN_RING + place);
  } else {
    lua_getiuservalue(L, SELF, LARGE_RING);
    lua_rawgeti(L, -1, place + 1);
    lua_replace(L, -2);
  }
  lua_pushnil(L);
  ring_store(L, self, place);
}

/* May run a finalizer, which may use the channel. */
static WEIR_OUT_OF_LINE void ring_grow(lua_State *L, channel *self) {
  if (self->size > INT_MAX / 2) memory_raise(L);
  int size = 2 * self->size;
  lua_createtable(L, size, 0);
  if (size <= self->size) {
    lua_pop(L, 1);
    return;
  }
  for (int i = 0; i < self->core.count; i++) {
    ring_take(L, self, ring_place(self, i));
    lua_rawseti(L, -2, i + 1);
  }
  lua_setiuservalue(L, SELF, LARGE_RING);
  self->size = size;
  self->first = 0;
}

static WEIR_OUT_OF_LINE void ring_shrink(lua_State *L, channel *self) {
  lua_pushnil(L);
  lua_setiuservalue(L, SELF, LARGE_RING);
  self->size = self->own_size;
  self->first = 0;
}

static int send_resumed(lua_State *L, int status, lua_KContext unused);

static int send_or_wait(lua_State *L, channel *self, weir_fiber *fiber) {
  if (!weir_channel_can_send(&self->core, fiber)) {
    wait_check(L);
    weir_channel_wait_to_send(&self->core, fiber);
    return lua_yieldk(L, 0, 0, send_resumed);
  }
  /* Raising and allocating may both jump out of here, so the fiber first gives up its place. */
  while (self->core.closed || self->core.count == self->size) {
    weir_channel_end_send(&self->core, fiber, false);
    if (self->core.closed) {
      weir_push_error(L, "closed", "the channel is closed");
      return lua_error(L);
    }
    ring_grow(L, self);
  }
  if (hold_is_possible(runtime_of(L))) hold_refuse(L, self->record_id, HOLD_CHANNEL, "");
  lua_pushvalue(L, VALUE);
  ring_store(L, self, ring_place(self, self->core.count));
  weir_channel_end_send(&self->core, fiber, true);
  return 0;
}

static int send_resumed(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  channel *self = lua_touserdata(L, SELF);
  runner *sender = runtime_of(L)->current;
  if (!wait_was_interrupted(sender)) return send_or_wait(L, self, &sender->fiber);
  weir_channel_end_send(&self->core, &sender->fiber, false);
  wait_push_interruption(L);
  return lua_error(L);
}

/* (channel, value) */
static WEIR_HOT int channel_send(lua_State *L) {
  channel *self = class_check(L, &CLASS);
  if (lua_isnoneornil(L, VALUE)) {
    return weir_misuse(L, "cannot send nil: it marks the end of a channel");
  }
  runner *sender = runner_check(L);
  wait_check_cancelled(L, sender);
  return send_or_wait(L, self, &sender->fiber);
}

static int receive_resumed(lua_State *L, int status, lua_KContext unused);

static int receive_or_wait(lua_State *L, channel *self, weir_fiber *fiber) {
  if (!weir_channel_can_receive(&self->core, fiber)) {
    wait_check(L);
    weir_channel_wait_to_receive(&self->core, fiber);
    return lua_yieldk(L, 0, 0, receive_resumed);
  }
  if (self->core.count == 0) {
    weir_channel_end_receive(&self->core, fiber, false);
    return lua_getiuservalue(L, SELF, FAILURE) == LUA_TNIL ? 1 : lua_error(L);
  }
  ring_take(L, self, self->first);
  self->first = ring_place(self, 1);
  weir_channel_end_receive(&self->core, fiber, true);
  if (self->size > MAX_IDLE_RING && self->core.count == 0) ring_shrink(L, self);
  return 1;
}

static int receive_resumed(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  channel *self = lua_touserdata(L, SELF);
  runner *receiver = runtime_of(L)->current;
  if (!wait_was_interrupted(receiver)) return receive_or_wait(L, self, &receiver->fiber);
  weir_channel_end_receive(&self->core, &receiver->fiber, false);
  wait_push_interruption(L);
  return lua_error(L);
}

/* (channel) -> a value, or nil at the end */
static WEIR_HOT int channel_receive(lua_State *L) {
  channel *self = class_check(L, &CLASS);
  runner *receiver = runner_check(L);
  wait_check_cancelled(L, receiver);
  return receive_or_wait(L, self, &receiver->fiber);
}

/* (channel [, error]) */
static int channel_close(lua_State *L) {
  lua_settop(L, VALUE);
  channel *self = class_check(L, &CLASS);
  if (!self->core.closed && lua_toboolean(L, VALUE)) {
    lua_pushvalue(L, VALUE);
    lua_setiuservalue(L, SELF, FAILURE);
  }
  weir_channel_close(&self->core);
  return 0;
}

static int close_after_drain(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  weir_channel_close(&((channel *)lua_touserdata(L, SELF))->core);
  return 0;
}

/* (channel, error) */
static int channel_close_variable(lua_State *L) {
  lua_settop(L, VALUE);
  class_check(L, &CLASS);
  return drain_wait_for_tasks(L, VALUE, close_after_drain);
}

/* ([capacity]) The upvalue is the metatable. */
static int channel_new(lua_State *L) {
  int64_t capacity = lua_isnoneornil(L, 1) ? 0 : check_count(L, 1, "capacity", 0);
  int size = capacity <= MAX_SMALL_CAPACITY ? (int)capacity + 1 : FIRST_RING;
  channel *self = lua_newuserdatauv(L, sizeof *self, OWN_RING - 1 + size);
  *self = (channel){&CLASS, .size = size, .own_size = size};
  self->record_id = hold_current_id(runtime_of(L));
  weir_channel_init(&self->core, capacity);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_setmetatable(L, -2);
  return 1;
}

int channel_open(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"send", channel_send},
      {"receive", channel_receive},
      {"close", channel_close},
      {NULL, NULL},
  };
  static const luaL_Reg metamethods[] = {
      {"__call", channel_receive},
      {"__close", channel_close_variable},
      {NULL, NULL},
  };
  class_push_metatable(L, &CLASS, methods, metamethods);
  lua_pushcclosure(L, channel_new, 1);
  return 1;
}
