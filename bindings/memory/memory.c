#include "memory.h"

#include "bindings/base/runner.h"
#include "bindings/wait/interrupt.h"
#include "overdraft.h"

/* Idle runners are kept up to this many, and beyond it for as long as there is work in sight. */
enum { SPARE_RUNNERS = 256 };

/* See allocate_for_call. */
enum { CALL_ALLOWANCE = 16 << 10, MAX_BLOCK_FOR_CALL = 4 << 10 };

static runtime *runtime_behind(weir_budget *budget) {
  return runtime_of_loop(weir_container_of(budget, weir_loop, budget));
}

static void *allocate(void *data, void *block, size_t old_size, size_t size) {
  weir_budget *budget = data;
  if (size == 0) {
    weir_budget_free(budget, block, old_size);
    return NULL;
  }
  return block ? weir_budget_resize(budget, block, old_size, size)
               : weir_budget_alloc(budget, size);
}

/* Any Lua call may need a call frame or a longer stack. A task that has been refused memory must
 * still be able to call the closers that release its locks and wake their waiters, so it may take a
 * few such blocks from the reserve. Lua marks a new object by giving its type as the old size. */
static void *allocate_for_call(runtime *rt, void *block, size_t old_size, size_t size) {
  memory_floor *state = memory_floor_of(rt);
  if (!block && old_size != 0) {
    state->call_allowance = CALL_ALLOWANCE;
    return NULL;
  }
  if (size > MAX_BLOCK_FOR_CALL || size > state->call_allowance) return NULL;
  state->call_allowance -= size;
  weir_budget_open_reserve(&rt->loop.budget);
  void *given = allocate(&rt->loop.budget, block, old_size, size);
  weir_budget_close_reserve(&rt->loop.budget);
  return given;
}

/* Takes the place of `allocate` from an alarm until half of the cap is free again. */
static void *allocate_near_cap(void *data, void *block, size_t old_size, size_t size) {
  runtime *rt = runtime_behind(data);
  memory_floor *state = memory_floor_of(rt);
  void *given = allocate(data, block, old_size, size);
  if (size > 0 && !given) given = allocate_for_call(rt, block, old_size, size);
  if (size > 0 && !given) return NULL;
  if (block) samples_forget(state->samples, block);
  if (given && rt->current && !state->measuring) {
    const weir_task *asker = rt->current->fiber.task;
    if (asker) samples_note(state->samples, given, size, asker->id);
  }
  if (overdraft_is_repaid(rt)) weir_budget_raise_alarm(data, false);
  return given;
}

static void start_sampling(runtime *rt) {
  memory_floor *state = memory_floor_of(rt);
  if (state->samples || !rt->main) return;
  state->samples = samples_new(rt->loop.budget.cap);
  state->call_allowance = CALL_ALLOWANCE;
  if (state->samples) lua_setallocf(rt->main, allocate_near_cap, &rt->loop.budget);
}

static void stop_sampling(runtime *rt) {
  lua_setallocf(rt->main, allocate, &rt->loop.budget);
  samples_free(memory_floor_of(rt)->samples);
  memory_floor_of(rt)->samples = NULL;
}

/* The collector cannot run inside the allocator, so it runs at the next instruction or batch.
 * Waiting for Lua's emergency collection would not do: it skips finalizers and string buffers. */
static void on_alarm(weir_budget *budget, bool at_cap) {
  runtime *rt = runtime_behind(budget);
  if (memory_floor_of(rt)->measuring) return;
  start_sampling(rt);
  interrupt_soon(rt);
  if (at_cap) rt->loop.end_batch = 1;
}

static bool may_overdraw(weir_budget *budget, size_t size) {
  return overdraft_allows(runtime_behind(budget), size);
}

lua_State *memory_new_state(runtime *rt) {
  wait_floor_of(rt)->hooks.collect_garbage = memory_collect;
  rt->loop.budget.on_alarm = on_alarm;
  rt->loop.budget.may_overdraw = may_overdraw;
  return lua_newstate(allocate, &rt->loop.budget);
}

void memory_close_state(runtime *rt) {
  rt->loop.budget.on_alarm = NULL;
  rt->loop.budget.may_overdraw = NULL;
  if (!rt->main) return;
  stop_sampling(rt);
  lua_close(rt->main);
}

void memory_collect(lua_State *L) {
  runtime *rt = runtime_of(L);
  weir_loop *loop = &rt->loop;
  bool was_tight = loop->budget.tight;
  runners_trim(rt, 0);
  if (lua_gc(L, LUA_GCCOLLECT) < 0) return; /* in a coroutine that a finalizer has resumed */
  weir_budget_trim(&loop->budget);
  overdraft_review(rt);
  weir_budget_collected(&loop->budget);
  if (!memory_floor_of(rt)->overdraft.level) memory_floor_of(rt)->call_allowance = CALL_ALLOWANCE;
  if (loop->budget.used < loop->budget.cap / 2) stop_sampling(rt);
  if (!was_tight) return;
  weir_list_each (link, &loop->queues)
    weir_queue_offer_room(weir_container_of(link, weir_queue, link));
}

void memory_housekeeping(runtime *rt, bool stuck) {
  weir_loop *loop = &rt->loop;
  if (loop->budget.alarmed || (stuck && loop->budget.tight)) memory_collect(rt->main);
  if (rt->idle_count > SPARE_RUNNERS + (size_t)loop->unfinished) {
    runners_trim(rt, SPARE_RUNNERS + (size_t)loop->unfinished);
  }
}

int memory_read(lua_State *L) {
  weir_budget *budget = &runtime_of(L)->loop.budget;
  lua_pushinteger(L, (lua_Integer)budget->used);
  lua_pushinteger(L, (lua_Integer)weir_budget_cap(budget));
  return 2;
}
