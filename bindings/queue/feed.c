#include "feed.h"

#include "bindings/record/journal.h"
#include "bindings/wait/interrupt.h"
#include "bindings/wait/wait.h"
#include "floor.h"
#include "group.h"
#include "push.h"
#include "stored_quota.h"
#include "stream.h"

/* The stack. The job's values follow, and then the item. */
enum { QUEUE = 1, JOB, SOURCE, FEED, RECEIVER, RESULTS };

/* A list or a C function runs no Lua, so the loop looks for interrupts itself. */
enum { ITEMS_PER_POLL = 16 };

/* A proxy is a list with a metatable. Its metamethods may wait, so a Lua function reads it. */
typedef enum source_kind { LIST, ITERATOR, PROXY } source_kind;

typedef struct feed {
  group *members;
  queue *target;
  stream *paced_by; /* or NULL */
  source_kind kind;
  lua_Integer count;  /* of the items that have been read */
  lua_Integer length; /* of a list, when it was last looked at */
  item_job job;
} feed;

/* After a wait, the loop is entered again at one of these. */
typedef enum phase { READ, CALLED, OFFERED_ROOM, WOKEN_BY_READER } phase;

/* Gives the member that finished first, which has not succeeded, to the collector. */
WEIR_OUT_OF_LINE static void collect_unsuccessful(lua_State *L, group *members) {
  lua_getfield(L, RECEIVER, "add");
  lua_pushvalue(L, RECEIVER);
  const task *member = group_take(L, members);
  lua_pushinteger(L, task_extras_of(member)->tag);
  lua_pushstring(L, task_ending(&member->core));
  lua_call(L, 4, 0);
}

static void collect_result(lua_State *L, const anchors *all, const task *member) {
  if (member->count == 0 || member->wanted_results == 0) return;
  lua_State *holder = anchor_stack(all, member->anchor);
  if (member->count == TASK_PACKED) {
    task_push_first_value(holder, anchor_index(member->anchor));
  } else {
    lua_getiuservalue(holder, anchor_index(member->anchor), TASK_FIRST_VALUE);
  }
  lua_xmove(holder, L, 1);
  lua_rawseti(L, RESULTS, task_extras_of(member)->tag);
}

static bool is_spare(const task *finished) {
  return finished->is_reusable && finished->core.outcome == WEIR_SUCCEEDED;
}

/* Collects finished members up to the first that can be reused, and returns that one, or NULL. It
 * stays in the group, which drops its anchor if the caller raises. */
static task *collect(lua_State *L, group *members, bool wants_spare) {
  anchors *all = &runtime_of(L)->anchors;
  for (weir_task *core; (core = weir_group_peek(&members->core));) {
    task *member = task_of(core);
    if (core->outcome != WEIR_SUCCEEDED) {
      collect_unsuccessful(L, members);
      continue;
    }
    collect_result(L, all, member);
    if (wants_spare && is_spare(member)) return member;
    weir_group_take(&members->core);
    anchor_drop(all, &member->anchor);
  }
  return NULL;
}

static bool enter(lua_State *L, runtime *rt, feed *self, task *member, pusher who) {
  member->core.from_main = who.main;
  member->core.options->group = &self->members->core;
  task_extras_of(member)->tag = self->count;
  group_count_push(self->members);
  return push_enter(L, rt, member, self->target, who);
}

/* What has become of an item. Its task is submitted, unless the feeder is parked for room. */
typedef enum pushed { PARKED, SUBMITTED, SUBMITTED_AND_POPPED } pushed;

/* The spare is the member that finished first. */
static pushed push_in_spare(lua_State *L, runtime *rt, feed *self, task *spare, const job *wanted,
                            int type) {
  pusher who = push_check(L, rt, self->target);
  weir_group_take(&self->members->core);
  bool has_popped = task_renew(L, spare, &self->job, wanted, type);
  if (!enter(L, rt, self, spare, who)) return PARKED;
  return has_popped ? SUBMITTED_AND_POPPED : SUBMITTED;
}

/* As push_item, whatever is to be computed, collected or made. */
WEIR_HOT WEIR_OUT_OF_LINE static pushed push_item_in_full(lua_State *L, feed *self, int type) {
  runtime *rt = runtime_of(L);
  if (rt->loop.watched) queue_floor_of(rt)->hooks.before_push(rt);
  if (self->target->core.quota_count > 0 && journal_is_open(L)) quota_restore(L, QUEUE);
  job computed;
  const job *wanted = self->job.wanted.computed ? &computed : &self->job.wanted;
  bool is_valid = !self->job.wanted.computed || task_compute_item(L, &self->job, &computed);
  task *spare = self->paced_by ? NULL : collect(L, self->members, is_valid);
  if (spare) return push_in_spare(L, rt, self, spare, wanted, type);
  task *made = is_valid ? task_new_item(L, &self->job, wanted) : task_new_invalid(L, &self->job);
  anchors_reserve(&rt->anchors, L);
  pusher who = push_check(L, rt, self->target);
  made->anchor = anchor_new(&rt->anchors, L, -1);
  return enter(L, rt, self, made, who) ? SUBMITTED : PARKED;
}

/* Pushes a task for the item on top, which has the Lua type `type`. */
static pushed push_item(lua_State *L, runtime *rt, feed *self, int type) {
  weir_task *first = weir_group_peek(&self->members->core);
  if (WEIR_UNLIKELY(!first || !is_spare(task_of(first)) || !self->job.has_fixed_extras ||
                    rt->loop.watched)) {
    return push_item_in_full(L, self, type);
  }
  collect_result(L, &rt->anchors, task_of(first));
  return push_in_spare(L, rt, self, task_of(first), &self->job.wanted, type);
}

/* Pushes the next item of a list, and returns its type; or LUA_TNONE at the end. The list may grow
 * or shrink meanwhile. */
static int read_list(lua_State *L, feed *self) {
  lua_Integer index = self->count + 1;
  int type = lua_rawgeti(L, SOURCE, index);
  if (type != LUA_TNIL && index <= self->length) return type;
  self->length = (lua_Integer)lua_rawlen(L, SOURCE);
  return index <= self->length ? type : LUA_TNONE;
}

/* As read_list, once the source has been called. */
static int read_returned(lua_State *L, const feed *self) {
  if (self->kind == ITERATOR) {
    int type = lua_type(L, -1);
    return type == LUA_TNIL ? LUA_TNONE : type;
  }
  bool exists = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return exists ? lua_type(L, -1) : LUA_TNONE;
}

static int proceed(lua_State *L, int status, lua_KContext next);

/* Pushes the next item, and returns its type; or LUA_TNONE at the end. */
static int read_item(lua_State *L, feed *self) {
  if (WEIR_UNLIKELY(self->paced_by) && stream_pause(L, self->paced_by, self->count)) {
    lua_yieldk(L, 0, WOKEN_BY_READER, proceed);
  }
  if (self->count % ITEMS_PER_POLL == 0) interrupt_poll(L);
  if (self->kind == LIST) return read_list(L, self);
  lua_pushvalue(L, SOURCE);
  lua_callk(L, 0, self->kind == PROXY ? 2 : 1, CALLED, proceed);
  return read_returned(L, self);
}

WEIR_HOT static int proceed(lua_State *L, int status, lua_KContext next) {
  (void)status;
  runtime *rt = runtime_of(L);
  feed *self = lua_touserdata(L, FEED);
  if (next == OFFERED_ROOM && !push_take_room(L)) return lua_yieldk(L, 0, OFFERED_ROOM, proceed);
  if (next == WOKEN_BY_READER) stream_end_pause(L, self->paced_by);
  if (next != CALLED) lua_settop(L, self->job.item - 1);
  for (int type = next == CALLED ? read_returned(L, self) : read_item(L, self); type != LUA_TNONE;
       type = read_item(L, self)) {
    self->count++;
    pushed result = push_item(L, rt, self, type);
    if (result == PARKED) return lua_yieldk(L, 0, OFFERED_ROOM, proceed);
    if (result == SUBMITTED) lua_settop(L, self->job.item - 1);
  }
  lua_pushinteger(L, self->count);
  return 1;
}

int feed_run(lua_State *L) {
  static const char *const kinds[] = {"list", "iterator", "proxy", NULL};
  source_kind kind = (source_kind)luaL_checkoption(L, FEED, NULL, kinds);
  lua_settop(L, RECEIVER);
  feed *self = lua_newuserdatauv(L, sizeof *self, 0);
  lua_replace(L, FEED);
  *self = (feed){.members = lua_touserdata(L, 1), .paced_by = lua_touserdata(L, RECEIVER)};
  self->kind = kind;
  self->target = queue_of(self->members->core.queue);
  group_push_queue(L, 1);
  lua_replace(L, QUEUE);
  if (self->paced_by) {
    self->job.keeps_item = true;
  } else {
    self->members->core.is_gathered = true;
    self->job.wanted_results = lua_getfield(L, RECEIVER, "results") == LUA_TTABLE;
  }
  task_read_item_job(L, JOB, self->target, &self->job);
  return proceed(L, LUA_OK, READ);
}

static int gather_rest(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  group *members = lua_touserdata(L, 1);
  wait_end(L);
  collect(L, members, false);
  if (!weir_group_busy(&members->core)) return 0;
  weir_group_await(&members->core, &wait_check(L)->fiber);
  return lua_yieldk(L, 0, 0, gather_rest);
}

int feed_gather(lua_State *L) {
  lua_settop(L, RECEIVER);
  lua_copy(L, 2, RECEIVER);
  lua_getfield(L, RECEIVER, "results");
  return gather_rest(L, LUA_OK, 0);
}
