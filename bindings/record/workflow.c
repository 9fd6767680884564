#include "workflow.h"

#include "bindings/base/runner.h"
#include "bindings/task/task.h"
#include "bindings/wait/frame.h"
#include "engine/group.h"
#include "engine/pace.h"
#include "engine/queue.h"

void workflow_push_hook(lua_State *L, const char *name, const job *recorded) {
  stack_reserve(L, LUA_MINSTACK);
  shared_push(L, WORKFLOW_HOOKS);
  lua_getfield(L, -1, name);
  lua_replace(L, -2);
  lua_pushvalue(L, recorded->at[JOB_RECORD]);
  if (recorded->at[JOB_VERSION]) {
    lua_pushvalue(L, recorded->at[JOB_VERSION]);
  } else {
    lua_pushnil(L);
  }
}

void workflow_bind_task(lua_State *L, job *recorded, bool is_member) {
  workflow_push_hook(L, "bind", recorded);
  lua_pushvalue(L, recorded->body);
  lua_pushboolean(L, is_member);
  lua_call(L, 4, 1);
  recorded->body = lua_gettop(L);
}

void workflow_note_pushed(lua_State *L) {
  stack_reserve(L, LUA_MINSTACK);
  shared_push(L, WORKFLOW_HOOKS);
  lua_getfield(L, -1, "note_pushed");
  lua_pushvalue(L, -3);
  lua_call(L, 1, 0);
  lua_pop(L, 1);
}

static int hook_workflows(lua_State *L) {
  lua_settop(L, 1);
  shared_set(L, WORKFLOW_HOOKS);
  return 0;
}

static int locate(lua_State *L) {
  const task *member = task_test(L, 1);
  const runner *running = runtime_of(L)->current;
  if (!running || !running->fiber.task) return 0;
  const weir_group *group = member ? weir_task_group(&member->core) : NULL;
  const weir_fiber *fiber = group ? group->opener : &running->fiber;
  lua_Integer mark = 0;
  bool is_timed = false;
  for (weir_scope *at = group ? group->scope : fiber->scope; frame_of(at); at = at->outer) {
    mark = frame_of(at)->mark;
    if (mark) break;
    is_timed |= frame_of(at)->timeout_ns != WEIR_NEVER;
  }
  task_push_handle(L, fiber->task);
  lua_pushinteger(L, mark);
  lua_pushboolean(L, is_timed);
  if (!weir_task_group(fiber->task)) return 3;
  lua_pushinteger(L, task_extras_of(task_of(fiber->task))->tag);
  return 4;
}

typedef struct member_count {
  int64_t slots;      /* that the members hold */
  int64_t waiting;    /* members that hold none */
  bool needs_slots;   /* one would start if the queue or its key had a free slot */
  bool may_start_one; /* one waits only for a clock, or for its turn */
} member_count;

static bool lacks_slots(const weir_task *member) {
  const weir_queue *queue = member->queue;
  const weir_lane *lane = weir_task_lane(member);
  int64_t slots = weir_task_slots(member);
  if (!weir_gate_fits(&queue->gate, &queue->bounds, slots)) return true;
  return lane && !weir_gate_fits(&lane->gate, &queue->key_bounds, slots);
}

/* Adds the members that have started to the list at index 2. */
static void list_members(lua_State *L, const weir_list *members, member_count *count) {
  for (weir_list *link = members->next; link != members; link = link->next) {
    weir_task *member = weir_container_of(link, weir_task_options, member)->task;
    count->slots += member->running ? weir_task_slots(member) : 0;
    count->waiting += !member->running;
    if (member->fiber) {
      task_push_handle(L, member);
      lua_rawseti(L, 2, (lua_Integer)lua_rawlen(L, 2) + 1);
    } else if (member->place == WEIR_WITHHELD && !weir_pace_allows(member)) {
      continue; /* It waits for the group's opener to read on. */
    } else if (lacks_slots(member)) {
      count->needs_slots = true;
    } else {
      count->may_start_one = true;
    }
  }
}

static void set_integer(lua_State *L, const char *name, int64_t value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

/* Adds a weir.QueueUse to the list at index 3. */
static void list_use(lua_State *L, weir_queue *queue, const member_count *count) {
  int64_t waiting = queue->unfinished - queue->running;
  for (weir_list *link = queue->producers.next; link != &queue->producers; link = link->next) {
    waiting++;
  }
  lua_newtable(L);
  lua_pushlightuserdata(L, queue);
  lua_setfield(L, -2, "queue");
  lua_pushboolean(L, count->needs_slots);
  lua_setfield(L, -2, "needs_slots");
  set_integer(L, "slots", count->slots);
  set_integer(L, "all_slots", queue->gate.taken);
  set_integer(L, "waiting", count->waiting);
  set_integer(L, "all_waiting", waiting);
  lua_rawseti(L, 3, (lua_Integer)lua_rawlen(L, 3) + 1);
}

static int running_members(lua_State *L) {
  weir_fiber *fiber = task_test(L, 1)->core.fiber;
  lua_settop(L, 1);
  lua_newtable(L);
  lua_newtable(L);
  if (!fiber) return 2;
  const weir_wait *wait = &fiber->wait;
  bool waits_for_them = wait->kind == WEIR_WAIT_GROUP || wait->kind == WEIR_WAIT_BACKGROUND;
  bool may_start_more = false;
  for (weir_list *link = fiber->groups.next; link != &fiber->groups; link = link->next) {
    const weir_group *group = weir_container_of(link, weir_group, link);
    weir_queue *queue = group->queue;
    member_count count = {0};
    list_members(L, &group->promoted, &count);
    list_members(L, &group->unpromoted, &count);
    may_start_more |= count.may_start_one;
    if (!queue) continue;
    if (wait->kind == WEIR_WAIT_QUEUE && wait->subject == queue) {
      count.waiting++;
      count.needs_slots |= !weir_gate_fits(&queue->gate, &queue->bounds, 1);
      waits_for_them |= count.needs_slots;
    }
    list_use(L, queue, &count);
  }
  lua_pushboolean(L, waits_for_them);
  lua_pushboolean(L, may_start_more);
  return 4;
}

static int is_under_way(lua_State *L) {
  const weir_task *core = &task_test(L, 1)->core;
  lua_pushboolean(L, core->queue && !core->outcome);
  return 1;
}

static int next_claim(lua_State *L) {
  lua_pushinteger(L, ++record_floor_of(runtime_of(L))->claim_count);
  return 1;
}

void workflow_register(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"hook_workflows", hook_workflows},   {"locate", locate},
      {"running_members", running_members}, {"next_claim", next_claim},
      {"is_under_way", is_under_way},       {NULL, NULL},
  };
  luaL_setfuncs(L, functions, 0);
}
