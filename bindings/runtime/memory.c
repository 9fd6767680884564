#include "memory.h"

#include "bindings/task/worker.h"
#include "bindings/wait/interrupt.h"

/* Idle workers are kept up to this many, and beyond it for as long as there is work in sight. */
enum { SPARE_WORKERS = 256 };

static void *allocate(void *data, void *block, size_t old_size, size_t size) {
  weir_budget *budget = data;
  if (size == 0) {
    weir_budget_free(budget, block, old_size);
    return NULL;
  }
  return block ? weir_budget_resize(budget, block, old_size, size)
               : weir_budget_alloc(budget, size);
}

/* The collector cannot run inside the allocator, so it runs at the next instruction or batch.
 * Waiting for Lua's emergency collection would not do: it skips finalizers and string buffers. */
static void on_alarm(weir_budget *budget) {
  interrupt_soon(runtime_of_loop(weir_owner(budget, weir_loop, budget)));
}

lua_State *memory_new_state(runtime *rt) {
  rt->loop.budget.on_alarm = on_alarm;
  return lua_newstate(allocate, &rt->loop.budget);
}

void memory_collect(lua_State *L) {
  runtime *rt = runtime_of(L);
  weir_loop *loop = &rt->loop;
  bool was_tight = loop->budget.tight;
  workers_trim(rt, 0);
  lua_gc(L, LUA_GCCOLLECT);
  weir_budget_trim(&loop->budget);
  weir_budget_collected(&loop->budget);
  if (!was_tight) return;
  weir_list_each (link, &loop->queues) weir_queue_offer_room(weir_owner(link, weir_queue, link));
}

void memory_tend(runtime *rt, bool stuck) {
  weir_loop *loop = &rt->loop;
  if (loop->budget.alarmed || (stuck && loop->budget.tight)) memory_collect(rt->main);
  if (rt->idle_count > SPARE_WORKERS + (size_t)loop->unfinished) {
    workers_trim(rt, SPARE_WORKERS + (size_t)loop->unfinished);
  }
}

int memory_raise(lua_State *L) {
  lua_pushliteral(L, "not enough memory"); /* lua_error knows this very string */
  return lua_error(L);
}

int memory_read(lua_State *L) {
  weir_budget *budget = &runtime_of(L)->loop.budget;
  lua_pushinteger(L, (lua_Integer)budget->used);
  lua_pushinteger(L, (lua_Integer)weir_budget_cap(budget));
  return 2;
}
