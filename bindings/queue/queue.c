#include "queue.h"

#include "engine/lend.h"
#include "floor.h"

enum { DEFAULT_LIMIT = 3, DEFAULT_CAPACITY = 1024, DEFAULT_MAX_BYTES = 256 << 20 };

static const char TAG = 0;

queue *queue_create(lua_State *L, size_t quota_room) {
  queue *self = lua_newuserdatauv(L, sizeof *self + quota_room * sizeof(weir_quota), QUEUE_VALUES);
  *self = (queue){.tag = &TAG, .timeout_ns = WEIR_NEVER, .deadline_ns = WEIR_NEVER};
  self->id = ++queue_floor_of(runtime_of(L))->queue_count;
  weir_queue_init(&self->core, &runtime_of(L)->loop);
  weir_list_init(&self->failures.kept);
  self->core.bounds.limit = DEFAULT_LIMIT;
  self->core.capacity = DEFAULT_CAPACITY;
  self->core.max_bytes = DEFAULT_MAX_BYTES;
  self->core.quotas = self->quotas;
  shared_push(L, QUEUE_METATABLE);
  lua_setmetatable(L, -2);
  return self;
}

queue *queue_check(lua_State *L) {
  queue *self = lua_touserdata(L, 1);
  if (WEIR_LIKELY(self && self == queue_floor_of(runtime_of(L))->last_retained)) return self;
  if (!self || lua_rawlen(L, 1) < sizeof *self || self->tag != &TAG) {
    weir_bad_value(L, 1, "self", "a queue (call its methods with ':')");
  }
  return self;
}

void queue_get(lua_State *L, const queue *self, queue_value which) {
  anchor_push(&runtime_of(L)->anchors, L, self->anchor);
  lua_getiuservalue(L, -1, (int)which);
  lua_remove(L, -2);
}

void queue_note_cause(lua_State *L, queue *self, int index) {
  if (self->has_cause || self->core.cancelled) return;
  self->has_cause = true;
  lua_pushvalue(L, index);
  anchor_push(&runtime_of(L)->anchors, L, self->anchor);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, QUEUE_CAUSE);
  lua_pop(L, 1);
}

void queue_need_finalizer(lua_State *L, int index) {
  queue *self = lua_touserdata(L, index);
  if (self->finalized) return;
  self->finalized = true;
  index = lua_absindex(L, index);
  shared_push(L, FINALIZED_QUEUE_METATABLE);
  lua_setmetatable(L, index);
}

bool queue_is_own(lua_State *L, const queue *self) {
  const runner *running = runtime_of(L)->current;
  return running && weir_task_owner(running->fiber.task)->queue == &self->core;
}

void queue_add_name(label *to, weir_queue *core) {
  const queue *self = queue_of(core);
  if (self) {
    label_add(to, "queue '%s'", self->name);
  } else {
    label_add(to, "no queue");
  }
}
