#include "stored_quota.h"

#include "bindings/base/bundled.h"
#include "bindings/base/runner.h"
#include "bindings/task/task.h"
#include "engine/cost.h"
#include "queue.h"

static double age_of(const weir_task *running) {
  int64_t now_ns = weir_clock_now(&running->queue->loop->clock);
  return (double)(now_ns - running->options->costs->started_ns) / WEIR_SECOND;
}

/* Pops a list of spends, soonest to expire first: each the seconds that it has left, and a cost. */
static void restore_spends(lua_State *L, weir_quota *quota) {
  weir_loop *loop = &runtime_of(L)->loop;
  for (lua_Integer at = 1; at < (lua_Integer)lua_rawlen(L, -1); at += 2) {
    lua_rawgeti(L, -1, at);
    lua_rawgeti(L, -2, at + 1);
    int64_t expires_ns =
        weir_clock_after(&loop->clock, weir_time_from(lua_tonumber(L, -2) * WEIR_SECOND));
    weir_quota_add(quota, &loop->budget, expires_ns, lua_tonumber(L, -1));
    lua_pop(L, 2);
  }
  lua_pop(L, 1);
}

WEIR_OUT_OF_LINE void quota_restore(lua_State *L, int index) {
  queue *self = lua_touserdata(L, index);
  int top = lua_gettop(L);
  if (lua_getiuservalue(L, index, QUEUE_STORED_QUOTAS) == LUA_TNIL) {
    lua_getiuservalue(L, index, QUEUE_QUOTA_NAMES);
    int names = lua_gettop(L);
    lua_createtable(L, (int)self->core.quota_count, 0);
    for (size_t i = 0; i < self->core.quota_count; i++) {
      bundled_push_field(L, "weir.resume", "claim_quota");
      lua_pushstring(L, self->has_name ? self->name : NULL);
      lua_rawgeti(L, names, (lua_Integer)i + 1);
      lua_pushnumber(L, self->quotas[i].amount);
      lua_pushnumber(L, (double)self->quotas[i].period_ns / WEIR_SECOND);
      lua_call(L, 4, 2);
      restore_spends(L, &self->quotas[i]);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setiuservalue(L, index, QUEUE_STORED_QUOTAS);
  }
  lua_settop(L, top);
}

void quota_store_cost(lua_State *L, lua_KContext context, lua_KFunction then) {
  weir_task *running = runtime_of(L)->current->fiber.task;
  const task_extras *extras = task_extras_of(task_of(running));
  if (!extras || !extras->stores_cost) return;
  int count = (int)running->queue->quota_count;
  stack_reserve(L, count + LUA_MINSTACK);
  bundled_push_field(L, "weir.resume", "store_costs");
  queue_get(L, queue_of(running->queue), QUEUE_STORED_QUOTAS);
  lua_pushnumber(L, age_of(running));
  for (int i = 0; i < count; i++) lua_pushnumber(L, extras->options.costs->of[i].estimate);
  lua_callk(L, count + 2, 0, context, then);
}

void quota_store_change(lua_State *L, weir_task *running, size_t quota, double change) {
  if (!task_extras_of(task_of(running))->stores_cost || change == 0) return;
  bundled_push_field(L, "weir.resume", "store_change");
  queue_get(L, queue_of(running->queue), QUEUE_STORED_QUOTAS);
  lua_rawgeti(L, -1, (lua_Integer)quota + 1);
  lua_replace(L, -2);
  lua_pushnumber(L, age_of(running));
  lua_pushnumber(L, change);
  lua_call(L, 3, 0);
}
