#include "semaphore.h"

#include "bindings/base/check.h"
#include "bindings/wait/wait.h"
#include "class.h"
#include "engine/semaphore.h"

typedef struct semaphore {
  const object_class *class;
  weir_semaphore core;
  int64_t permits;
} semaphore;

/* Its user value keeps the semaphore alive. */
typedef struct guard {
  const object_class *class;
  semaphore *owner;
  int64_t count; /* the permits that it holds now */
} guard;

static const object_class SEMAPHORE_CLASS = {"weir.semaphore", "a semaphore", sizeof(semaphore)};
static const object_class GUARD_CLASS = {"weir.guard", "a guard", sizeof(guard)};

/* The stack of an acquire. A semaphore's user value is the metatable of guards. */
enum { SELF = 1, GUARD };

/* (guard) */
static int guard_release(lua_State *L) {
  guard *self = class_check(L, &GUARD_CLASS);
  weir_semaphore_release(&self->owner->core, self->count);
  self->count = 0;
  return 0;
}

static int acquire_resumed(lua_State *L, int status, lua_KContext unused);

static int acquire_or_wait(lua_State *L, weir_fiber *fiber, int64_t count) {
  guard *held = lua_touserdata(L, GUARD);
  weir_semaphore *core = &held->owner->core;
  if (!weir_semaphore_can_acquire(core, fiber, count)) {
    wait_check(L);
    weir_semaphore_wait(core, fiber, count);
    return lua_yieldk(L, 0, 0, acquire_resumed);
  }
  weir_semaphore_end_acquire(core, fiber, count);
  held->count = count;
  return 1;
}

static int acquire_resumed(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  runner *waiter = runtime_of(L)->current;
  weir_fiber *fiber = &waiter->fiber;
  if (!wait_was_interrupted(waiter)) return acquire_or_wait(L, fiber, fiber->wanted_permits);
  weir_semaphore_end_acquire(&((semaphore *)lua_touserdata(L, SELF))->core, fiber, 0);
  wait_push_interruption(L);
  return lua_error(L);
}

static const char *push_count(lua_State *L, int64_t count) {
  return count == WEIR_UNBOUNDED ? "inf" : lua_pushfstring(L, "%I", (lua_Integer)count);
}

/* (semaphore [, count]) -> a guard */
static int semaphore_acquire(lua_State *L) {
  lua_settop(L, 2);
  semaphore *self = class_check(L, &SEMAPHORE_CLASS);
  int64_t count = lua_isnil(L, 2) ? 1 : check_count(L, 2, "count", 1);
  if (count > self->permits || count == WEIR_UNBOUNDED) {
    return weir_misuse(L, "bad count: %s can never be acquired from a semaphore of %s",
                       push_count(L, count), push_count(L, self->permits));
  }
  /* The guard comes first, so that a lack of memory cannot lose the permits. */
  lua_settop(L, SELF);
  *(guard *)lua_newuserdatauv(L, sizeof(guard), 1) = (guard){&GUARD_CLASS, .owner = self};
  lua_pushvalue(L, SELF);
  lua_setiuservalue(L, GUARD, 1);
  lua_getiuservalue(L, SELF, 1);
  lua_setmetatable(L, GUARD);
  runner *waiter = runner_check(L);
  wait_check_cancelled(L, waiter);
  return acquire_or_wait(L, &waiter->fiber, count);
}

/* (permits) The upvalues are the metatables of semaphores and of guards. */
static int semaphore_new(lua_State *L) {
  lua_settop(L, 1);
  int64_t permits = check_count(L, 1, "semaphore size", 1);
  semaphore *self = lua_newuserdatauv(L, sizeof *self, 1);
  *self = (semaphore){&SEMAPHORE_CLASS, .permits = permits};
  weir_semaphore_init(&self->core, permits);
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_setiuservalue(L, -2, 1);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_setmetatable(L, -2);
  return 1;
}

int semaphore_open(lua_State *L) {
  static const luaL_Reg methods[] = {{"acquire", semaphore_acquire}, {NULL, NULL}};
  static const luaL_Reg guard_methods[] = {{"release", guard_release}, {NULL, NULL}};
  static const luaL_Reg guard_metamethods[] = {{"__close", guard_release}, {NULL, NULL}};
  class_push_metatable(L, &SEMAPHORE_CLASS, methods, NULL);
  class_push_metatable(L, &GUARD_CLASS, guard_methods, guard_metamethods);
  lua_pushcclosure(L, semaphore_new, 2);
  return 1;
}
