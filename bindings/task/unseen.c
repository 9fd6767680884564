#include "unseen.h"

#include "bindings/base/traceback.h"
#include "task.h"

/* Beyond MAX_UNPRINTED, failures are printed before their second is over, to bound memory. */
enum { MAX_UNPRINTED = 10000 };

static void leave_unprinted(runtime *rt, failure *self) {
  task_floor_of(rt)->unprinted_count -= weir_list_linked(&self->unprinted);
  weir_list_remove(&self->unprinted);
}

static void release_failure(runtime *rt, failure *self) {
  if (!self->anchor) return;
  if (self->failures && !weir_list_linked(&self->unprinted)) {
    self->failures->printed_kept--;
  }
  leave_unprinted(rt, self);
  weir_list_remove(&self->kept);
  anchor_drop(&rt->anchors, &self->anchor);
}

static void print(lua_State *L, int index) {
  const failure *self = lua_touserdata(L, index);
  index = lua_absindex(L, index);
  failure_push_error(L, index);
  lua_getiuservalue(L, index, FAILURE_TRACEBACK);
  task_floor_of(runtime_of(L))->hooks.print_failure(L, self->title, self->attempts);
}

static void print_oldest(runtime *rt) {
  failure *self = weir_container_of(task_floor_of(rt)->unprinted.next, failure, unprinted);
  anchor_push(&rt->anchors, rt->main, self->anchor);
  if (self->failures && (self->failures->printed_kept < MAX_LISTED || self->caused_elsewhere)) {
    leave_unprinted(rt, self);
    self->failures->printed_kept++;
  } else {
    release_failure(rt, self);
  }
  print(rt->main, -1);
  lua_pop(rt->main, 1);
}

void failures_print_all(runtime *rt) {
  while (task_floor_of(rt)->unprinted_count > 0) print_oldest(rt);
}

static void print_due(weir_timer *timer) {
  runtime *rt = (runtime *)weir_container_of(timer, task_floor, print_timer);
  weir_clock *clock = &rt->loop.clock;
  while (task_floor_of(rt)->unprinted_count > 0) {
    int64_t due_ns =
        weir_container_of(task_floor_of(rt)->unprinted.next, failure, unprinted)->print_at_ns;
    if (due_ns > weir_clock_now(clock)) {
      weir_timer_start_background(clock, timer, due_ns, print_due);
      return;
    }
    print_oldest(rt);
  }
}

void failure_see(lua_State *L, int index) {
  runtime *rt = runtime_of(L);
  lua_pushvalue(L, index);
  for (failure *self; (self = lua_touserdata(L, -1)) && !self->seen;) {
    self->seen = true;
    if (!self->failures || self->epoch == self->failures->epoch) {
      task_floor_of(rt)->unseen--;
      if (self->failures) self->failures->unseen--;
    }
    release_failure(rt, self);
    lua_getiuservalue(L, -1, FAILURE_CAUSE);
    lua_remove(L, -2);
  }
  lua_pop(L, 1);
}

void failure_deliver(lua_State *L) {
  failure_see(L, -1);
  failure_push_error(L, -1);
  lua_getiuservalue(L, -2, FAILURE_TRACEBACK);
  traceback_deliver(L);
  lua_remove(L, -2);
}

int failure_print_now(lua_State *L) {
  lua_getiuservalue(L, 1, TASK_FIRST_VALUE);
  const failure *self = lua_touserdata(L, -1);
  if (weir_list_linked(&self->unprinted)) print(L, -1);
  failure_see(L, -1);
  return 0;
}

void failure_print_later(lua_State *L, failure *self) {
  runtime *rt = runtime_of(L);
  task_floor *state = task_floor_of(rt);
  anchors_reserve(&rt->anchors, L);
  self->anchor = anchor_new(&rt->anchors, L, -1);
  self->seen = false;
  self->print_at_ns = weir_clock_after(&rt->loop.clock, WEIR_SECOND);
  weir_list_append(&state->unprinted, &self->unprinted);
  state->unprinted_count++;
  if (!weir_timer_running(&state->print_timer)) {
    weir_timer_start_background(&rt->loop.clock, &state->print_timer, self->print_at_ns, print_due);
  }
}

void failures_print_excess(runtime *rt) {
  if (task_floor_of(rt)->unprinted_count > MAX_UNPRINTED) print_oldest(rt);
}

void failures_see_all(lua_State *L, failure_list *failures) {
  runtime *rt = runtime_of(L);
  while (!weir_list_empty(&failures->kept)) {
    anchor_push(&rt->anchors, L, weir_container_of(failures->kept.next, failure, kept)->anchor);
    failure_see(L, -1);
    lua_pop(L, 1);
  }
  task_floor_of(rt)->unseen -= failures->unseen;
  failures->unseen = 0;
  failures->epoch++;
}
