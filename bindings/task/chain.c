#include "chain.h"

#include "bindings/wait/wait.h"

/* A chain is a userdata that holds a `job`. Its user values are what that refers to: the body, then
 * the options by their number, up to the last that it needs. */
enum { CHAIN_BODY = 1, CHAIN_FIRST_OPTION };

/* Steps are put on the stack this many at a time. */
enum { WINDOW = 8 };

/* Puts the steps from `position` on below the values, the first one nearest to them. The results of
 * each call then lie right above the next step. Returns how many steps there are. */
WEIR_OUT_OF_LINE static int stack_steps(lua_State *L, lua_Integer position) {
  if (position % WINDOW != 1) return 0; /* the last window was not full */
  lua_Integer left = (lua_Integer)lua_rawlen(L, lua_upvalueindex(1)) - position + 1;
  if (left == 0) return 0;
  int count = left < WINDOW ? (int)left : WINDOW;
  int values = lua_gettop(L);
  if (values > 2) stack_reserve(L, WINDOW + LUA_MINSTACK);
  for (int i = count; i-- > 0;) lua_rawgeti(L, lua_upvalueindex(1), position + i);
  if (values > 0) lua_rotate(L, 1, count);
  return count;
}

/* The context of a call is the position of the next step, above these bits for the number of steps
 * that are on the stack. */
enum { STACKED_BITS = 4, STACKED_MASK = (1 << STACKED_BITS) - 1 };

static int run_steps_from(lua_State *L, int status, lua_KContext context) {
  (void)status;
  const runner *self = runtime_of(L)->current;
  for (;;) {
    if (WEIR_UNLIKELY(!(context & STACKED_MASK)))
      context += stack_steps(L, context >> STACKED_BITS);
    int stacked = (int)(context & STACKED_MASK);
    int top = lua_gettop(L);
    if (stacked == 0) return top;
    if (WEIR_UNLIKELY(top > LUA_MINSTACK / 2)) stack_reserve(L, LUA_MINSTACK);
    if (self) wait_check_cancelled(L, self); /* the step before may have hidden it */
    context += (1 << STACKED_BITS) - 1;
    lua_callk(L, top - stacked, LUA_MULTRET, context, run_steps_from);
  }
}

static int run_steps(lua_State *L) { return run_steps_from(L, LUA_OK, 1 << STACKED_BITS); }

void chain_push_steps(lua_State *L) { lua_pushcclosure(L, run_steps, 1); }

void chain_push(lua_State *L, const job *checked) {
  int count = JOB_OPTION_COUNT;
  while (count > 0 && !checked->at[count - 1]) count--;
  job *self = lua_newuserdatauv(L, sizeof *self, CHAIN_BODY + count);
  *self = *checked;
  for (int option = 0; option < count; option++) {
    if (!checked->at[option]) continue;
    lua_pushvalue(L, checked->at[option]);
    lua_setiuservalue(L, -2, CHAIN_FIRST_OPTION + option);
  }
  lua_pushvalue(L, checked->body);
  lua_setiuservalue(L, -2, CHAIN_BODY);
  shared_push(L, CHAIN_METATABLE);
  lua_setmetatable(L, -2);
}

static bool is_chain(lua_State *L, int index) {
  return shared_is_metatable_of(L, CHAIN_METATABLE, index);
}

WEIR_OUT_OF_LINE bool chain_unwrap(lua_State *L, int index) {
  const job *self = lua_touserdata(L, index);
  if (!self || !is_chain(L, index) || self->given) return false;
  lua_getiuservalue(L, index, CHAIN_BODY);
  lua_replace(L, index);
  return true;
}

bool chain_load(lua_State *L, int index, job *loaded) {
  if (!is_chain(L, index)) return false;
  *loaded = *(const job *)lua_touserdata(L, index);
  int top = lua_gettop(L);
  for (int option = 0; loaded->given >> option; option++) {
    if (!loaded->at[option]) continue;
    lua_getiuservalue(L, index, CHAIN_FIRST_OPTION + option);
    loaded->at[option] = ++top;
  }
  lua_getiuservalue(L, index, CHAIN_BODY);
  loaded->body = top + 1;
  return true;
}

void chain_descend(lua_State *L) {
  for (int step = lua_gettop(L);; lua_settop(L, step)) {
    if (lua_tocfunction(L, step) == run_steps) {
      lua_getupvalue(L, step, 1);
      lua_rawgeti(L, -1, 1);
    } else if (!is_chain(L, step)) {
      return;
    } else if (lua_getiuservalue(L, step, CHAIN_FIRST_OPTION + JOB_NAME) != LUA_TSTRING) {
      lua_getiuservalue(L, step, CHAIN_BODY);
    }
    lua_replace(L, step);
  }
}

void chain_each_step(lua_State *L, int index, void (*visit)(lua_State *L, void *data), void *data) {
  stack_reserve(L, LUA_MINSTACK);
  if (lua_tocfunction(L, index) == run_steps) {
    lua_getupvalue(L, index, 1);
    for (int position = 1; lua_rawgeti(L, -1, position) != LUA_TNIL; position++) {
      chain_each_step(L, lua_gettop(L), visit, data);
      lua_pop(L, 1);
    }
    lua_pop(L, 1);
  } else if (is_chain(L, index)) {
    lua_getiuservalue(L, index, CHAIN_BODY);
    chain_each_step(L, lua_gettop(L), visit, data);
  } else {
    lua_pushvalue(L, index);
    visit(L, data);
  }
  lua_pop(L, 1);
}
