#include "runner.h"

void runner_get(lua_State *L, const runner *self, runner_value which) {
  anchor_push(&runtime_of(L)->anchors, L, self->anchor);
  lua_getiuservalue(L, -1, (int)which);
  lua_remove(L, -2);
}

void runner_set(lua_State *L, const runner *self, runner_value which) {
  anchor_push(&runtime_of(L)->anchors, L, self->anchor);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, (int)which);
  lua_pop(L, 1);
}

/* (body) */
static int create(lua_State *L) {
  runtime *rt = runtime_of(L);
  runner *self = lua_newuserdatauv(L, sizeof *self, RUNNER_VALUES);
  lua_State *thread = lua_newthread(L);
  lua_setiuservalue(L, -2, RUNNER_THREAD);
  *self = (runner){.thread = thread, .innermost = thread};
  weir_fiber_init(&self->fiber, &rt->loop);
  coroutine_set_held(thread, true);
  lua_pushcfunction(thread, lua_tocfunction(L, 1));
  anchors_reserve(&rt->anchors, L);
  self->anchor = anchor_new(&rt->anchors, L, -1);
  return 1;
}

runner *runner_acquire(runtime *rt, lua_CFunction body) {
  if (rt->idle_count > 0) {
    runner *self = runner_of(weir_fiber_of(rt->idle_runners.prev));
    weir_list_remove(&self->fiber.entry.link);
    rt->idle_count--;
    return self;
  }
  lua_pushcfunction(rt->main, create);
  lua_pushcfunction(rt->main, body);
  runner *self = lua_pcall(rt->main, 1, 1, 0) == LUA_OK ? lua_touserdata(rt->main, -1) : NULL;
  lua_pop(rt->main, 1);
  return self;
}

void runners_trim(runtime *rt, size_t max) {
  for (; rt->idle_count > max; rt->idle_count--) {
    runner *self = runner_of(weir_fiber_of(weir_list_shift(&rt->idle_runners)));
    anchor_drop(&rt->anchors, &self->anchor);
  }
}
