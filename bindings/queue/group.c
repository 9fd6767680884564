#include "group.h"

#include "bindings/base/errors.h"
#include "bindings/modules/common/object.h"
#include "bindings/wait/wait.h"
#include "engine/pace.h"
#include "floor.h"
#include "push.h"

enum { QUEUE = 1, CLEANUP, ADOPTER_STATE, GROUP_VALUES = ADOPTER_STATE };

static void withdraw_expected(group *self) {
  queue *fed = queue_of(self->core.queue);
  fed->expected -= self->expected;
  *(self->size == KNOWN ? &fed->known_sources : &fed->unknown_sources) -= 1;
}

static void release(runtime *rt, group *self) {
  for (weir_task *member; (member = weir_group_take(&self->core));) {
    anchor_drop(&rt->anchors, &task_of(member)->anchor);
  }
  if (self->size != UNDECLARED) withdraw_expected(self);
  queue_floor_of(rt)->adopting_groups -= self->core.adopts;
  weir_group_close(&self->core);
  anchor_drop(&rt->anchors, &self->anchor);
}

/* Openers and members form a tree, so only the opener's wait is sure never to close a cycle. */
static void park_to_join(group *self, weir_fiber *fiber) {
  weir_group_await(&self->core, fiber);
  fiber->wait.shielded = true;
  fiber->wait.joining = fiber == self->core.opener;
}

WEIR_OUT_OF_LINE bool groups_join(runner *self) {
  while (!weir_list_empty(&self->fiber.groups)) {
    group *open = weir_container_of(self->fiber.groups.prev, group, core.link);
    weir_group_cancel(&open->core);
    if (weir_group_busy(&open->core)) {
      park_to_join(open, &self->fiber);
      return true;
    }
    release(runtime_of_loop(self->fiber.loop), open);
  }
  return false;
}

static int join(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  group *self = lua_touserdata(L, 1);
  runner *closer = runtime_of(L)->current;
  if (status == LUA_YIELD && closer->fiber.wait.deadlocked) wait_end(L);
  if (!weir_group_is_open(&self->core)) return 0;
  if (weir_group_busy(&self->core)) {
    /* If it cannot be joined here, the end of the opener's attempt joins it. */
    if (!wait_is_possible(L) || weir_group_encloses(&self->core, closer->fiber.task)) return 0;
    park_to_join(self, &closer->fiber);
    return lua_yieldk(L, 0, 0, join);
  }
  release(runtime_of(L), self);
  lua_getiuservalue(L, 1, CLEANUP);
  weir_undefer(L, -1);
  return 0;
}

/* g:close([error]), and `__close` */
static int group_close(lua_State *L) {
  const runtime *rt = runtime_of(L);
  group *self = lua_touserdata(L, 1);
  /* A drain ends main early, and the work that main has begun is to go on all the same. */
  bool drained = rt->loop.draining && self->core.owner == rt->main_task &&
                 (lua_isnoneornil(L, 2) || error_is_drain(L, 2));
  if (!drained) weir_group_cancel(&self->core);
  return join(L, LUA_OK, 0);
}

/* g:push(tag, job, ...) and g:spawn(tag, job, ...) */
static int add_member(lua_State *L, bool queued) {
  group *self = lua_touserdata(L, 1);
  lua_Integer tag = lua_tointeger(L, 2);
  luaL_argcheck(L, weir_group_is_open(&self->core), 1, "closed group");
  if (queued) {
    group_count_push(self);
    lua_getiuservalue(L, 1, QUEUE);
  } else {
    lua_pushnil(L);
  }
  lua_replace(L, 2);
  lua_remove(L, 1);
  return push_member(L, &self->core, tag);
}

static int group_push(lua_State *L) { return add_member(L, true); }

static int group_spawn(lua_State *L) { return add_member(L, false); }

/* g:promise(count or nil) */
static int group_promise(lua_State *L) {
  group *self = lua_touserdata(L, 1);
  queue *fed = queue_of(self->core.queue);
  self->size = lua_isinteger(L, 2) ? KNOWN : UNKNOWN;
  fed->expected += self->expected = lua_tointeger(L, 2);
  *(self->size == KNOWN ? &fed->known_sources : &fed->unknown_sources) += 1;
  return 0;
}

static weir_group *core_of(lua_State *L) { return &((group *)lua_touserdata(L, 1))->core; }

/* g:adopt(family) */
static int group_adopt(lua_State *L) {
  lua_settop(L, 2);
  lua_setiuservalue(L, 1, ADOPTER_STATE);
  core_of(L)->adopts = true;
  queue_floor_of(runtime_of(L))->adopting_groups++;
  return 0;
}

/* g:oldest_descendant() */
static int group_oldest_descendant(lua_State *L) {
  weir_task *oldest = weir_group_oldest_descendant(core_of(L));
  if (oldest) task_push_handle(L, oldest);
  return oldest != NULL;
}

int group_push_adopter_state(lua_State *L) {
  weir_group *adopter = group_current_adopter(runtime_of(L));
  if (!adopter) return 0;
  anchor_push(&runtime_of(L)->anchors, L, weir_container_of(adopter, group, core)->anchor);
  lua_getiuservalue(L, -1, ADOPTER_STATE);
  return 1;
}

task *group_take(lua_State *L, group *self) {
  weir_task *core = weir_group_take(&self->core);
  if (!core) return NULL;
  task_push_handle(L, core);
  anchor_drop(&runtime_of(L)->anchors, &task_of(core)->anchor);
  return task_of(core);
}

void group_push_queue(lua_State *L, int index) { lua_getiuservalue(L, index, QUEUE); }

/* g:poll() -> task, tag, state; or nothing if no finished member is at hand */
static int group_poll(lua_State *L) {
  const task *member = group_take(L, lua_touserdata(L, 1));
  if (!member) return 0;
  lua_pushinteger(L, task_extras_of(member)->tag);
  lua_pushstring(L, task_ending(&member->core));
  return 3;
}

static int poll_or_wait(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  group *self = lua_touserdata(L, 1);
  wait_end(L);
  if (!weir_list_empty(&self->core.finished) || !weir_group_busy(&self->core)) return group_poll(L);
  weir_group_await(&self->core, &wait_check(L)->fiber);
  return lua_yieldk(L, 0, 0, poll_or_wait);
}

/* g:next(): as poll, but waits while there are members. */
static int group_next(lua_State *L) { return poll_or_wait(L, LUA_OK, 0); }

static const luaL_Reg METHODS[] = {
    {"push", group_push},
    {"spawn", group_spawn},
    {"poll", group_poll},
    {"promise", group_promise},
    {"next", group_next},
    {"close", group_close},
    {"__close", group_close},
    {"adopt", group_adopt},
    {"oldest_descendant", group_oldest_descendant},
    {NULL, NULL},
};

int group_new(lua_State *L) {
  static const char *const policies[] = {"keep going", "until failure", "until first", NULL};
  static const char *const calls[] = {"each", "map", "graph", "all", "race", "work", NULL};
  anchors *all = &runtime_of(L)->anchors;
  runner *owner = runner_check(L);
  const char *call = lua_isnoneornil(L, 3) ? NULL : calls[luaL_checkoption(L, 3, NULL, calls)];
  weir_queue *target = lua_isnoneornil(L, 1) ? NULL : &queue_check(L)->core;
  weir_group_policy policy = (weir_group_policy)luaL_checkoption(L, 2, policies[0], policies);
  wait_check_cancelled(L, owner);
  lua_settop(L, 1);
  group *self = lua_newuserdatauv(L, sizeof *self, GROUP_VALUES);
  *self = (group){.core.cancelled = true, .call = call};
  set_methods(L, METHODS);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, 2, QUEUE);
  weir_defer(L, 2);
  lua_setiuservalue(L, 2, CLEANUP);
  anchors_reserve(all, L);
  self->anchor = anchor_new(all, L, 2);
  weir_group_open(&self->core, &owner->fiber, target, policy);
  return 1;
}
