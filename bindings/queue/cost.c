#include "cost.h"

#include "bindings/base/check.h"
#include "bindings/base/runner.h"
#include "engine/lend.h"
#include "stored_quota.h"

/* A misspelt name would go unthrottled. */
static void check_cost_names(lua_State *L, int costs, int names, size_t quota_count) {
  const char *known[QUEUE_MAX_QUOTAS + 1] = {0};
  int count = 0;
  for (size_t i = 1; i <= quota_count; i++) {
    if (lua_rawgeti(L, names, (lua_Integer)i) == LUA_TSTRING) known[count++] = lua_tostring(L, -1);
    lua_pop(L, 1);
  }
  if (count == 0) return;
  for (lua_pushnil(L); lua_next(L, costs); lua_pop(L, 1)) {
    if (lua_type(L, -2) == LUA_TSTRING) check_choice(L, -2, "quota", known);
  }
}

void cost_estimate(lua_State *L, const job *wanted, const queue *target, weir_quota_cost *costs) {
  int named_costs = wanted->at[JOB_COST];
  lua_getiuservalue(L, 1, QUEUE_QUOTA_NAMES);
  int names = lua_gettop(L);
  if (named_costs) check_cost_names(L, named_costs, names, target->core.quota_count);
  for (size_t i = 0; i < target->core.quota_count; i++) {
    costs[i].estimate = wanted->cost;
    if (lua_rawgeti(L, names, (lua_Integer)i + 1) == LUA_TSTRING) {
      bool given = named_costs && lua_rawget(L, named_costs) != LUA_TNIL;
      costs[i].estimate = given ? check_cost(L, -1, "cost") : 0;
    }
    lua_pop(L, 1);
    if (costs[i].estimate <= target->quotas[i].amount) continue;
    label text = {0};
    label_add(&text, "%.14g can never fit a quota of %.14g", costs[i].estimate,
              target->quotas[i].amount);
    weir_misuse(L, "bad cost: %s in queue '%s'", text.text, target->name);
  }
  lua_pop(L, 1);
}

/* The stack of cost_spend. */
enum { COST = 1, NAMES };

/* Pushes what the cost says of a quota, or nil if it says nothing. */
static int push_part(lua_State *L, const job *real, bool has_plain, size_t quota) {
  if (lua_rawgeti(L, NAMES, (lua_Integer)quota + 1) == LUA_TSTRING && lua_istable(L, COST)) {
    return lua_rawget(L, COST);
  }
  bool is_plain = !lua_toboolean(L, -1) && has_plain;
  lua_pop(L, 1);
  if (is_plain) {
    lua_pushnumber(L, real->cost);
  } else {
    lua_pushnil(L);
  }
  return lua_type(L, -1);
}

int cost_spend(lua_State *L) {
  weir_task *running = weir_task_owner(runner_check(L)->fiber.task);
  job real = JOB_DEFAULTS;
  lua_settop(L, COST);
  if (lua_isfunction(L, COST))
    weir_bad_value(L, COST, "cost", "a number, or amounts by quota name");
  lua_pushvalue(L, COST);
  job_take_option(L, &real, JOB_COST);
  bool has_plain = !lua_istable(L, COST) || lua_rawgeti(L, COST, 1) != LUA_TNIL;
  lua_settop(L, COST);
  const queue *target = queue_of(running->queue);
  if (!target || running->attempts == 0) return 0;
  queue_get(L, target, QUEUE_QUOTA_NAMES);
  if (lua_istable(L, COST)) check_cost_names(L, COST, NAMES, target->core.quota_count);
  if (has_plain) weir_cost_correct_rate(running, real.cost);
  for (size_t i = 0; i < target->core.quota_count; i++, lua_pop(L, 1)) {
    if (push_part(L, &real, has_plain, i) == LUA_TNIL) continue;
    double cost = check_cost(L, -1, "cost");
    quota_store_change(L, running, i, cost - running->options->costs->of[i].counted);
    weir_cost_correct(running, i, cost);
  }
  return 0;
}
