#include "failure_set.h"

#include "bindings/base/traceback.h"
#include "bindings/modules/common/object.h"
#include "bindings/record/hold.h"
#include "bindings/task/summary.h"
#include "bindings/task/task.h"
#include "bindings/task/unseen.h"
#include "queue.h"

/* The user values. KEPT is a list of failures. */
enum { QUEUE = 1, KEPT, SET_VALUES = KEPT };

typedef struct failure_set {
  failure_list *of_queue;
  lua_Integer kept, prune_at;
  int64_t counted; /* unseen failures that are no longer kept */
  uint64_t epoch;  /* of the queue's list, when they were counted */
} failure_set;

/* The stack of the methods. */
enum { SET = 1, TASK, LIST };

/* One that there was no memory to record is in no list, but its queue has counted it. */
static bool is_unseen(const failure_set *self, const failure *kept) {
  return !kept->failures || (!kept->seen && kept->epoch == self->of_queue->epoch);
}

/* Drops the failures that have been seen. Of those that have been printed, all but the first few
 * are only counted from here on. */
static void prune(lua_State *L, failure_set *self) {
  if (self->epoch != self->of_queue->epoch) self->counted = 0; /* `wait` has raised for them */
  self->epoch = self->of_queue->epoch;
  lua_Integer left = 0;
  for (lua_Integer position = 1; position <= self->kept; position++) {
    lua_rawgeti(L, LIST, position);
    lua_pushboolean(L, false);
    lua_rawseti(L, LIST, position);
    failure *kept = lua_touserdata(L, -1);
    if (!is_unseen(self, kept)) {
      hold_invalidate(runtime_of(L)); /* recorded work that passes over a failure is not whole */
    } else if (!kept->failures || (left >= MAX_LISTED && !kept->anchor)) {
      kept->seen = true; /* so that nobody else takes it off the counts */
      self->counted++;
    } else {
      lua_rawseti(L, LIST, ++left);
      continue;
    }
    lua_pop(L, 1);
  }
  self->kept = left;
  self->prune_at = 2 * left + MAX_LISTED;
}

static failure_set *open_set(lua_State *L) {
  lua_settop(L, TASK);
  lua_getiuservalue(L, SET, KEPT);
  return lua_touserdata(L, SET);
}

static int set_add(lua_State *L) {
  failure_set *self = open_set(L);
  lua_getiuservalue(L, TASK, TASK_FIRST_VALUE);
  lua_rawseti(L, LIST, self->kept + 1);
  if (++self->kept >= self->prune_at) prune(L, self);
  return 0;
}

static int set_raise(lua_State *L) {
  failure_set *self = open_set(L);
  prune(L, self);
  /* `wait` may have raised for a failure with no record before this set got it. */
  int64_t most_counted = self->of_queue->unseen - self->kept;
  if (self->counted > most_counted) self->counted = most_counted;
  if (self->kept + self->counted == 0) return 0;
  int listed = self->kept < MAX_LISTED ? (int)self->kept : MAX_LISTED;
  stack_reserve(L, MAX_LISTED + LUA_MINSTACK);
  for (int position = 1; position <= listed; position++) lua_rawgeti(L, LIST, position);
  summary_push(L, listed, self->kept + self->counted, 0);
  for (lua_Integer position = 1; position <= self->kept; position++, lua_pop(L, 1)) {
    lua_rawgeti(L, LIST, position);
    failure_see(L, -1);
  }
  if (self->epoch == self->of_queue->epoch) {
    self->of_queue->unseen -= self->counted;
    task_floor_of(runtime_of(L))->unseen -= self->counted;
  }
  self->kept = self->counted = 0;
  traceback_deliver(L);
  return lua_error(L);
}

int failure_set_new(lua_State *L) {
  static const luaL_Reg methods[] = {{"add", set_add}, {"raise", set_raise}, {NULL, NULL}};
  failure_list *of_queue = &queue_check(L)->failures;
  failure_set *self = lua_newuserdatauv(L, sizeof *self, SET_VALUES);
  *self = (failure_set){.of_queue = of_queue, .prune_at = MAX_LISTED};
  set_methods(L, methods);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, QUEUE);
  lua_newtable(L);
  lua_setiuservalue(L, -2, KEPT);
  return 1;
}
