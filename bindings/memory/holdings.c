#include "holdings.h"

#include <stdlib.h>

#include "bindings/base/no_memory.h"
#include "bindings/base/runner.h"
#include "bindings/task/task.h"
#include "floor.h"

/* Each object that the walk has reached is marked with its holder: a task's place in the list, from
 * FIRST_TASK on. An object that a second holder reaches becomes SHARED, so none is visited more
 * than twice. */
typedef uint32_t mark;
enum { UNMARKED, SHARED, FIRST_TASK };

/* The marks lie in a hash table of address ranges. No two objects begin within one GRAIN. */
enum { GRAIN = 32, MARKS_IN_RANGE = 128, FIRST_RANGE_CAPACITY = 256 };

/* Lua's API does not tell the size of an object. These are close on 64-bit machines. */
enum {
  STRING_BYTES = 32,
  TABLE_BYTES = 64,
  CLOSURE_BYTES = 48,
  USERDATA_BYTES = 48,
  THREAD_BYTES = 1024,
  SLOT_BYTES = 16,
  FIELD_BYTES = 32,
  FRAME_BYTES = 64
};

/* Objects below MAX_NESTING are deferred, to bound the C stack. Finding a call frame takes time in
 * proportion to its level, so those beyond MAX_FRAMES are left out. */
enum { MAX_NESTING = 32, MAX_FRAMES = 2000 };

/* The stack of `walk_heap`. */
enum { WALK = 1, DEFERRED, MODE_NAME };

typedef struct range {
  uintptr_t number;
  mark *marks; /* NULL in a free slot */
} range;

typedef struct walk {
  holdings found;
  range *ranges;
  size_t range_count, range_capacity; /* a power of two */
  mark holder;                        /* whose objects are being visited */
  lua_Integer deferred_count;
} walk;

static range *find_range(range *ranges, size_t capacity, uintptr_t number) {
  size_t slot = (size_t)(number * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (capacity - 1);
  while (ranges[slot].marks && ranges[slot].number != number) slot = (slot + 1) & (capacity - 1);
  return &ranges[slot];
}

static void grow_ranges(lua_State *L, walk *self) {
  size_t capacity = self->range_capacity ? 2 * self->range_capacity : FIRST_RANGE_CAPACITY;
  range *ranges = calloc(capacity, sizeof *ranges);
  if (!ranges) {
    memory_raise(L);
    return;
  }
  for (size_t i = 0; i < self->range_capacity; i++) {
    const range *old = &self->ranges[i];
    if (old->marks) *find_range(ranges, capacity, old->number) = *old;
  }
  free(self->ranges);
  self->ranges = ranges;
  self->range_capacity = capacity;
}

static mark *mark_of(lua_State *L, walk *self, const void *object) {
  if (2 * self->range_count >= self->range_capacity) grow_ranges(L, self);
  uintptr_t grain = (uintptr_t)object / GRAIN;
  range *found = find_range(self->ranges, self->range_capacity, grain / MARKS_IN_RANGE);
  if (!found->marks) {
    *found = (range){grain / MARKS_IN_RANGE, calloc(MARKS_IN_RANGE, sizeof(mark))};
    if (!found->marks) memory_raise(L);
    self->range_count++;
  }
  return &found->marks[grain % MARKS_IN_RANGE];
}

// NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it

/* Pops a value. */
static void visit(lua_State *L, walk *self, int nesting);

/* Each scan function visits what the object on top refers to, and returns the object's own size. */

static size_t scan_table(lua_State *L, walk *self, int nesting) {
  if (lua_getmetatable(L, -1)) {
    lua_pushvalue(L, MODE_NAME);
    bool is_weak = lua_rawget(L, -2) != LUA_TNIL;
    lua_pop(L, 1);
    visit(L, self, nesting);
    if (is_weak) return TABLE_BYTES;
  }
  size_t size = TABLE_BYTES;
  for (lua_pushnil(L); lua_next(L, -2);) {
    visit(L, self, nesting);
    size += lua_isinteger(L, -1) ? SLOT_BYTES : FIELD_BYTES;
    lua_pushvalue(L, -1);
    visit(L, self, nesting);
  }
  return size;
}

static size_t scan_closure(lua_State *L, walk *self, int nesting) {
  int count = 0;
  for (; lua_getupvalue(L, -1, count + 1); count++) visit(L, self, nesting);
  return CLOSURE_BYTES + (size_t)count * SLOT_BYTES;
}

static size_t scan_userdata(lua_State *L, walk *self, int nesting) {
  if (lua_getmetatable(L, -1)) visit(L, self, nesting);
  int count = 0;
  for (; lua_getiuservalue(L, -1, count + 1) != LUA_TNONE; count++) visit(L, self, nesting);
  lua_pop(L, 1);
  return USERDATA_BYTES + lua_rawlen(L, -1) + (size_t)count * SLOT_BYTES;
}

static size_t scan_thread(lua_State *L, walk *self, int nesting) {
  lua_State *thread = lua_tothread(L, -1);
  size_t size = THREAD_BYTES;
  if (!lua_checkstack(thread, 1)) return size;
  lua_Debug frame;
  int level = 0;
  for (; level < MAX_FRAMES && lua_getstack(thread, level, &frame); level++) {
    lua_getinfo(thread, "f", &frame);
    lua_xmove(thread, L, 1);
    visit(L, self, nesting);
    size += FRAME_BYTES;
    for (int step = -1; step <= 1; step += 2) { /* varargs have negative numbers */
      for (int n = step; lua_getlocal(thread, &frame, n); n += step, size += SLOT_BYTES) {
        lua_xmove(thread, L, 1);
        visit(L, self, nesting);
      }
    }
  }
  for (int i = level == 0 ? lua_gettop(thread) : 0; i > 0; i--) { /* it has not begun */
    lua_pushvalue(thread, i);
    lua_xmove(thread, L, 1);
    visit(L, self, nesting);
  }
  return size;
}

static size_t scan(lua_State *L, walk *self, int nesting) {
  switch (lua_type(L, -1)) {
    case LUA_TTABLE: return scan_table(L, self, nesting);
    case LUA_TFUNCTION: return scan_closure(L, self, nesting);
    case LUA_TUSERDATA: return scan_userdata(L, self, nesting);
    case LUA_TTHREAD: return scan_thread(L, self, nesting);
    default: return STRING_BYTES + lua_rawlen(L, -1);
  }
}

/* Marks the object on top, and moves its size to its new holder. */
static void take(lua_State *L, walk *self, mark *marked, int nesting) {
  mark former = *marked;
  mark now = *marked = former == UNMARKED ? self->holder : SHARED;
  size_t size = scan(L, self, nesting + 1);
  if (now >= FIRST_TASK) self->found.list[now - FIRST_TASK].alone += size;
  if (former < FIRST_TASK) return;
  size_t *alone = &self->found.list[former - FIRST_TASK].alone;
  *alone -= size < *alone ? size : *alone;
}

static void visit(lua_State *L, walk *self, int nesting) {
  int type = lua_type(L, -1);
  mark *marked = type >= LUA_TSTRING ? mark_of(L, self, lua_topointer(L, -1)) : NULL;
  if (marked && *marked != SHARED && *marked != self->holder) {
    if (nesting >= MAX_NESTING && type != LUA_TSTRING) {
      lua_rawseti(L, DEFERRED, ++self->deferred_count);
      return;
    }
    take(L, self, marked, nesting);
  }
  lua_pop(L, 1);
}

// NOLINTEND(misc-no-recursion)

static void visit_deferred(lua_State *L, walk *self) {
  while (self->deferred_count > 0) {
    lua_rawgeti(L, DEFERRED, self->deferred_count--);
    visit(L, self, 0);
  }
}

static void visit_task(lua_State *L, walk *self, holding *held) {
  const runner *holder = runner_of(held->task->fiber);
  anchor_push(&runtime_of(L)->anchors, L, task_of(held->task)->anchor);
  held->alone += scan(L, self, 0);
  lua_pop(L, 1);
  for (runner_value which = RUNNER_THREAD; which <= RUNNER_VALUES; which++) {
    runner_get(L, holder, which);
    if (which == RUNNER_THREAD) held->alone += scan(L, self, 0);
    visit(L, self, 0);
  }
  visit_deferred(L, self);
}

static size_t list_begun(weir_loop *loop, holding *list) {
  size_t count = 0;
  weir_list_each (queue_link, &loop->queues) {
    weir_list_each (link, &weir_container_of(queue_link, weir_queue, link)->tasks) {
      weir_task *found = weir_container_of(link, weir_task, link);
      if (found->fiber && list) list[count] = (holding){.task = found, .id = found->id};
      count += found->fiber != NULL;
    }
  }
  return count;
}

/* (walk) */
static int walk_heap(lua_State *L) {
  runtime *rt = runtime_of(L);
  walk *self = lua_touserdata(L, WALK);
  stack_reserve(L, 4 * MAX_NESTING + LUA_MINSTACK);
  lua_newtable(L);
  lua_pushliteral(L, "__mode");
  /* No call from here on runs a finalizer, so the tasks and the heap stay as they are. */
  holding *list = self->found.list = calloc(list_begun(&rt->loop, NULL) + 1, sizeof *list);
  if (!list) return 0;
  size_t count = self->found.count = list_begun(&rt->loop, list);
  /* The walk stops at tasks and runners: having a task's handle does not count as holding that
   * task's memory. */
  *mark_of(L, self, L) = SHARED;
  *mark_of(L, self, rt->anchors.ref_table) = SHARED;
  for (size_t i = 0; i < count; i++) {
    *mark_of(L, self, task_of(list[i].task)) = SHARED;
    *mark_of(L, self, runner_of(list[i].task->fiber)->thread) = SHARED;
  }
  self->holder = SHARED;
  lua_pushvalue(L, LUA_REGISTRYINDEX);
  visit(L, self, 0);
  visit_deferred(L, self);
  for (size_t i = 0; i < count; i++) {
    self->holder = FIRST_TASK + (mark)i;
    visit_task(L, self, &list[i]);
  }
  return 0;
}

static int compare_ids(const void *a, const void *b) {
  int64_t first = ((const holding *)a)->id;
  int64_t second = ((const holding *)b)->id;
  return (first > second) - (first < second);
}

static void add_samples(holdings *found, const samples *taken) {
  qsort(found->list, found->count, sizeof *found->list, compare_ids);
  for (const sample *slot = taken->slots; slot < taken->slots + SAMPLE_SLOTS; slot++) {
    if (!slot->block) continue;
    holding key = {.id = slot->task_id};
    holding *held = bsearch(&key, found->list, found->count, sizeof key, compare_ids);
    *(held ? &held->grown : &found->grown_by_ended) += slot->bytes;
  }
}

holdings holdings_measure(runtime *rt) {
  memory_floor *state = memory_floor_of(rt);
  walk self = {0};
  state->measuring = true;
  lua_pushlightuserdata(rt->main, &self);
  runtime_try(rt->main, walk_heap, 1, 0);
  state->measuring = false;
  for (size_t i = 0; i < self.range_capacity; i++) free(self.ranges[i].marks);
  free(self.ranges);
  if (state->samples && self.found.list) add_samples(&self.found, state->samples);
  return self.found;
}
