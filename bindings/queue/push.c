#include "push.h"

#include "bindings/base/errors.h"
#include "bindings/base/no_memory.h"
#include "bindings/record/hold.h"
#include "bindings/record/hold_tasks.h"
#include "bindings/wait/wait.h"
#include "drain.h"
#include "engine/lend.h"
#include "engine/shutdown.h"
#include "floor.h"

/* The queue, if there is one, is at index 1. The new task stays on top. */
enum { QUEUE = 1, JOB };

static pusher identify(const runtime *rt, const runner *running, const queue *target) {
  const weir_task *caller = running->fiber.task;
  if (WEIR_UNLIKELY(weir_task_group(caller))) caller = weir_task_owner(running->fiber.task);
  return (pusher){.own = caller->queue == &target->core, .main = caller == rt->main_task};
}

static bool is_refused(const runtime *rt, const queue *target, pusher who) {
  if (WEIR_LIKELY(!(target->core.closed | rt->loop.draining))) return false;
  return (target->core.closed && (!who.own || target->core.cancelled)) ||
         (rt->loop.draining && who.main);
}

void push_closed_error(lua_State *L, const queue *target) {
  if (!target->has_cause) {
    weir_push_error(L, "closed", "queue '%s' is closed", target->name);
    return;
  }
  lua_getiuservalue(L, QUEUE, QUEUE_CAUSE);
  weir_push_error(L, "closed", "queue '%s' is closed after a failure: %s", target->name,
                  error_push_text(L, -1));
  lua_pushvalue(L, -3);
  lua_setfield(L, -2, "cause");
}

WEIR_RARE static int refuse(lua_State *L, const queue *target, pusher who) {
  weir_loop *loop = &runtime_of(L)->loop;
  if (loop->draining && who.main) {
    loop->left_undone = true;
    return drain_raise(L);
  }
  push_closed_error(L, target);
  return lua_error(L);
}

/* All that allocates comes first, so that no finalizer runs between the checks and their use. */
static task *make(lua_State *L, int index, const queue *target, task_role role) {
  runtime *rt = runtime_of(L);
  if (WEIR_UNLIKELY(rt->loop.watched)) queue_floor_of(rt)->hooks.before_push(rt);
  task *self = task_new(L, index, target, role);
  anchors_reserve(&runtime_of(L)->anchors, L);
  return self;
}

/* From here on the task is either submitted or abandoned. */
static void retain(lua_State *L, runtime *rt, task *self, queue *target) {
  self->anchor = anchor_new(&rt->anchors, L, -1);
  queue_retain(L, target, QUEUE);
}

WEIR_OUT_OF_LINE static void abandon(runtime *rt, task *self, queue *target) {
  weir_lane *lane = weir_task_lane(&self->core);
  if (lane) weir_lane_release(lane);
  anchor_drop(&rt->anchors, &self->anchor);
  weir_queue_offer_room(&target->core);
  queue_release(target);
}

/* Keys are equal as table keys are. Objects count by address, and the task keeps them alive. */
static weir_lane *acquire_lane(lua_State *L, const task *self, queue *target) {
  union {
    lua_Integer integer;
    lua_Number number;
    const void *address;
  } value = {0};
  weir_key key = {lua_getiuservalue(L, -1, task_extra_position(self, TASK_KEY)), &value,
                  sizeof value};
  if (key.type == LUA_TSTRING) {
    key.bytes = lua_tolstring(L, -1, &key.length);
  } else if (key.type == LUA_TBOOLEAN) {
    value.integer = lua_toboolean(L, -1);
  } else if (key.type == LUA_TNUMBER) {
    int whole = 0;
    value.integer = lua_tointegerx(L, -1, &whole);
    if (!whole) value.number = lua_tonumber(L, -1);
    if (!whole) key.type = LUA_NUMTYPES;
  } else {
    value.address = lua_topointer(L, -1);
  }
  lua_pop(L, 1);
  if (!target->finalized) queue_need_finalizer(L, QUEUE);
  return weir_lane_acquire(&target->core, key);
}

/* Gives a task that is held its lane, if it has a key and no lane yet. */
static void enter_lane(lua_State *L, runtime *rt, task *self, queue *target) {
  task_extras *extras = task_extras_of(self);
  if (!extras || !extras->keyed || extras->options.lane || !target) return;
  extras->options.lane = acquire_lane(L, self, target);
  if (extras->options.lane) return;
  abandon(rt, self, target);
  memory_raise(L);
}

/* Whether a task that is held may go into the queue although that is full. */
WEIR_OUT_OF_LINE static bool bypasses(lua_State *L, runtime *rt, task *self, queue *target) {
  enter_lane(L, rt, self, target);
  return weir_queue_bypass(&target->core, &self->core);
}

/* The engine reports the failure of a need that is still anchored; this finds one that is not. */
static void note_failed_need(lua_State *L, const weir_task_options *options) {
  for (size_t i = 0; i < options->need_count; i++) {
    if (options->needs[i].needed->outcome != WEIR_FAILED) continue;
    lua_pushvalue(L, (int)i - (int)options->need_count - 1);
    task_set(L, -2, TASK_CAUSE);
    return;
  }
}

/* A member is bound to its group already, and weir's own tasks work for others too. */
static weir_group *adopter_for(const runtime *rt, const weir_task *started) {
  if (started->options->group || started->is_service || started->unwatched) return NULL;
  return group_current_adopter(rt);
}

WEIR_HOT WEIR_OUT_OF_LINE static void bind_options(lua_State *L, runtime *rt, task *self,
                                                   queue *target) {
  weir_task_options *options = self->core.options;
  note_failed_need(L, options);
  enter_lane(L, rt, self, target);
  if (hold_is_possible(rt)) hold_adopt(rt, self);
  options->adopter = adopter_for(rt, &self->core);
}

static void submit(lua_State *L, runtime *rt, task *self, queue *target, bool unshift) {
  const task_extras *extras = task_extras_of(self);
  if (extras && WEIR_UNLIKELY(extras->keyed | extras->options.need_count | hold_is_possible(rt) |
                              queue_floor_of(rt)->adopting_groups)) {
    bind_options(L, rt, self, target);
  }
  weir_task_submit(&self->core, target ? &target->core : &rt->loop.spawned, unshift);
}

/* A deadline counts from the push, and the engine's timer only from the submission. So while a task
 * waits for room, its timing holds the deadline as a time on the clock. */
static void pin_deadline(runtime *rt, const task *self) {
  weir_timing *timing = self->core.options ? self->core.options->timing : NULL;
  if (timing) timing->deadline_ns = weir_clock_after(&rt->loop.clock, timing->deadline_ns);
}

/* Turns a pinned deadline back into a duration. Returns whether it has passed. */
static bool unpin_deadline(runtime *rt, const task *self) {
  weir_timing *timing = self->core.options ? self->core.options->timing : NULL;
  if (!timing || timing->deadline_ns == WEIR_NEVER) return false;
  timing->deadline_ns = weir_time_latest(timing->deadline_ns - weir_clock_now(&rt->loop.clock), 0);
  return timing->deadline_ns == 0;
}

WEIR_OUT_OF_LINE bool push_take_room(lua_State *L) {
  runtime *rt = runtime_of(L);
  runner *producer = rt->current;
  queue *target = lua_touserdata(L, QUEUE);
  task *self = task_of(producer->fiber.wait.task);
  pusher who = identify(rt, producer, target);
  bool goes_on = !wait_was_interrupted(producer) && !is_refused(rt, target, who);
  bool has_room = weir_queue_claim_room(&target->core, &producer->fiber, goes_on);
  if (!goes_on) {
    abandon(rt, self, target);
    wait_end(L);
    refuse(L, target, who);
  }
  if (!has_room) {
    weir_queue_await_room(&target->core, &producer->fiber, &self->core, true);
    return false;
  }
  bool is_late = unpin_deadline(rt, self);
  submit(L, rt, self, target, false);
  if (is_late) weir_task_cancel(&self->core, WEIR_REASON_DEADLINE);
  weir_queue_offer_room(&target->core);
  return true;
}

static int room_offered(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  return push_take_room(L) ? 1 : lua_yieldk(L, 0, 0, room_offered);
}

pusher push_check(lua_State *L, const runtime *rt, const queue *target) {
  wait_check_cancelled(L, rt->current);
  pusher who = identify(rt, rt->current, target);
  if (is_refused(rt, target, who)) refuse(L, target, who);
  return who;
}

/* Returns the new task, on top, unless the push is cancelled or refused. */
static task *prepare(lua_State *L, queue *target, pusher *who, task_role role) {
  runner_check(L);
  task *self = make(L, JOB, target, role);
  *who = push_check(L, runtime_of(L), target);
  self->core.from_main = who->main;
  return self;
}

/* What a queue's own tasks push beyond `max_bytes`, or when memory is tight, goes first. What holds
 * memory then drains, and a crawl goes on in depth, where few pages wait. */
static bool overflows(const queue *target, const task *self) {
  return self->core.bytes > target->core.max_bytes - target->core.bytes ||
         weir_budget_tight(&target->core.loop->budget);
}

/* For the queue's own tasks, and for a queue that is full. */
WEIR_OUT_OF_LINE static bool enter_in_full(lua_State *L, task *self, queue *target, pusher who) {
  runtime *rt = runtime_of(L);
  if (who.own || bypasses(L, rt, self, target)) {
    submit(L, rt, self, target, who.own && overflows(target, self));
    return true;
  }
  if (!wait_is_possible(L)) {
    abandon(rt, self, target);
    wait_refuse(L);
  }
  pin_deadline(rt, self);
  weir_queue_await_room(&target->core, &rt->current->fiber, &self->core, false);
  return false;
}

bool push_enter(lua_State *L, runtime *rt, task *self, queue *target, pusher who) {
  queue_retain(L, target, QUEUE);
  if (WEIR_UNLIKELY(who.own || weir_queue_full(&target->core, &self->core))) {
    return enter_in_full(L, self, target, who);
  }
  submit(L, rt, self, target, false);
  return true;
}

static int enter(lua_State *L, runtime *rt, task *self, queue *target, pusher who) {
  self->anchor = anchor_new(&rt->anchors, L, -1);
  return push_enter(L, rt, self, target, who) ? 1 : lua_yieldk(L, 0, 0, room_offered);
}

WEIR_HOT int push_back(lua_State *L) {
  runtime *rt = runtime_of(L);
  queue *target = queue_check(L);
  pusher who;
  task *self = prepare(L, target, &who, TASK_ALONE);
  return enter(L, rt, self, target, who);
}

static int shrunk(lua_State *L, int status, lua_KContext unused) {
  wait_resumed(L, status, unused);
  return 1;
}

int push_front(lua_State *L) {
  runtime *rt = runtime_of(L);
  queue *target = queue_check(L);
  pusher who;
  task *self = prepare(L, target, &who, TASK_ALONE);
  if (!who.own && weir_queue_full(&target->core, &self->core)) wait_check(L);
  retain(L, rt, self, target);
  submit(L, rt, self, target, true);
  if (who.own || !weir_queue_overfull(&target->core)) return 1;
  weir_queue_await_shrinking(&target->core, &wait_check(L)->fiber);
  return lua_yieldk(L, 0, 0, shrunk);
}

/* Calls that never wait do not raise a cancellation, but they cannot get round a halt, or the
 * cancellation of the group that adopts their task. */
static void submit_at_once(lua_State *L, runtime *rt, task *self, queue *target) {
  submit(L, rt, self, target, false);
  if (!rt->current->fiber.scope->cancelled) return;
  const weir_group *adopter = self->core.options ? adopter_for(rt, &self->core) : NULL;
  if (weir_loop_halted(&rt->loop) || (adopter && adopter->cancelled)) {
    weir_task_cancel(&self->core, WEIR_REASON_CANCELLED);
  }
}

static bool try_enter(lua_State *L, runtime *rt, task *self, queue *target) {
  retain(L, rt, self, target);
  if (weir_queue_full(&target->core, &self->core) && !bypasses(L, rt, self, target)) {
    abandon(rt, self, target);
    return false;
  }
  submit_at_once(L, rt, self, target);
  return true;
}

int push_try(lua_State *L) {
  runtime *rt = runtime_of(L);
  queue *target = queue_check(L);
  pusher who = identify(rt, runner_check(L), target);
  task *self = make(L, JOB, target, TASK_ALONE);
  self->core.from_main = who.main;
  if (is_refused(rt, target, who)) {
    if (rt->loop.draining && who.main) {
      rt->loop.left_undone = true;
      error_push_reason(L, WEIR_REASON_DRAINED);
      return lua_error(L);
    }
    push_closed_error(L, target);
  } else if (try_enter(L, rt, self, target)) {
    return 1;
  } else {
    weir_push_error(L, "full", "queue '%s' is full", target->name);
  }
  lua_pushnil(L);
  lua_insert(L, -2);
  return 2;
}

int push_spawn(lua_State *L) {
  runner_check(L);
  task *self = make(L, 1, NULL, TASK_ALONE);
  retain(L, runtime_of(L), self, NULL);
  submit_at_once(L, runtime_of(L), self, NULL);
  return 1;
}

int push_service(lua_State *L) {
  runner_check(L);
  task *self = make(L, 1, NULL, TASK_MEMBER);
  self->core.is_service = true;
  retain(L, runtime_of(L), self, NULL);
  submit_at_once(L, runtime_of(L), self, NULL);
  return 1;
}

int push_unwatched(lua_State *L) {
  task *self = make(L, 1, NULL, TASK_ALONE);
  self->core.unwatched = true;
  retain(L, runtime_of(L), self, NULL);
  submit(L, runtime_of(L), self, NULL, false);
  return 1;
}

int push_member(lua_State *L, weir_group *group, lua_Integer tag) {
  runtime *rt = runtime_of(L);
  queue *target = lua_touserdata(L, QUEUE);
  pusher who = {0};
  task *self = target ? prepare(L, target, &who, TASK_MEMBER) : make(L, JOB, NULL, TASK_MEMBER);
  task_extras_of(self)->tag = tag;
  self->core.options->group = group;
  if (target) return enter(L, rt, self, target, who);
  retain(L, rt, self, NULL);
  submit_at_once(L, rt, self, NULL);
  return 1;
}

task *push_main(lua_State *L) {
  runtime *rt = runtime_of(L);
  lua_createtable(L, 1, 1);
  lua_pushvalue(L, 1);
  lua_rawseti(L, -2, 1);
  lua_pushliteral(L, "main");
  lua_setfield(L, -2, "name");
  lua_replace(L, 1);
  task *self = make(L, 1, NULL, TASK_ALONE);
  retain(L, rt, self, NULL);
  submit(L, rt, self, NULL, false);
  return self;
}
