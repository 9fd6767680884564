#include "failure.h"

#include <string.h>

#include "bindings/describe/names.h"
#include "bindings/observe/watch.h"
#include "bindings/queue/queue.h"
#include "bindings/record/hold.h"
#include "bindings/task/task.h"
#include "bindings/task/worker.h"
#include "engine/shutdown.h"
#include "errors.h"
#include "report.h"
#include "summary.h"
#include "traceback.h"

/* Beyond MOST_UNPRINTED, failures are printed before their second is over, to bound memory. */
enum { MOST_UNPRINTED = 10000 };

enum { ERROR = 1, TRACEBACK, NAME, QUEUE, CAUSE, FAILURE_VALUES = CAUSE };

/* A userdata. It is anchored while it is in either list. */
typedef struct failure {
  weir_list unprinted, kept;
  int64_t print_at_ns;
  ledger *book; /* alive through the QUEUE value */
  uint64_t epoch;
  anchor anchor;
  uint32_t attempts;
  bool seen;
  bool caused_elsewhere; /* by a failure in another ledger, which seeing this one must reach */
  char title[];
} failure;

/* (error, traceback, ...). Pushes a failure that nothing knows of yet. */
static failure *create(lua_State *L, const label *title, uint32_t attempts) {
  failure *self = lua_newuserdatauv(L, sizeof *self + title->length + 1, FAILURE_VALUES);
  *self = (failure){.attempts = attempts, .seen = true};
  memcpy(self->title, title->text, title->length + 1);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, ERROR);
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, -2, TRACEBACK);
  return self;
}

static int create_memory_failure(lua_State *L) {
  weir_push_error(L, "memory", "not enough memory; --memory sets the cap");
  lua_pushnil(L);
  create(L, &(label){.length = 1, .text = "?"}, 1);
  return 1;
}

void failures_open(lua_State *L) {
  lua_pushcfunction(L, create_memory_failure);
  lua_call(L, 0, 1);
  shared_set(L, MEMORY_FAILURE);
}

void failure_push_error(lua_State *L, int index) { lua_getiuservalue(L, index, ERROR); }

void failure_push_memory_error(lua_State *L) {
  shared_push(L, MEMORY_FAILURE);
  failure_push_error(L, -1);
  lua_remove(L, -2);
}

const char *failure_title(lua_State *L, int index) {
  return ((const failure *)lua_touserdata(L, index))->title;
}

void failure_push_own_traceback(lua_State *L, int index) { lua_getiuservalue(L, index, TRACEBACK); }

void failure_push_traceback(lua_State *L, int index) {
  if (lua_getiuservalue(L, index, TRACEBACK) == LUA_TSTRING) return;
  lua_pop(L, 1);
  lua_pushliteral(L, "stack traceback:");
}

static void leave_unprinted(runtime *rt, failure *self) {
  rt->unprinted_count -= weir_list_linked(&self->unprinted);
  weir_list_remove(&self->unprinted);
}

static void let_go(runtime *rt, failure *self) {
  if (!self->anchor) return;
  if (self->book && !weir_list_linked(&self->unprinted)) {
    self->book->printed_kept--;
  }
  leave_unprinted(rt, self);
  weir_list_remove(&self->kept);
  anchor_drop(&rt->anchors, &self->anchor);
}

static void print(lua_State *L, int index) {
  const failure *self = lua_touserdata(L, index);
  index = lua_absindex(L, index);
  failure_push_error(L, index);
  lua_getiuservalue(L, index, TRACEBACK);
  report_failure(L, self->title, self->attempts);
}

static void print_oldest(runtime *rt) {
  failure *self = weir_owner(rt->unprinted.next, failure, unprinted);
  anchor_push(&rt->anchors, rt->main, self->anchor);
  if (self->book && (self->book->printed_kept < MOST_LISTED || self->caused_elsewhere)) {
    leave_unprinted(rt, self);
    self->book->printed_kept++;
  } else {
    let_go(rt, self);
  }
  print(rt->main, -1);
  lua_pop(rt->main, 1);
}

void failures_print_all(runtime *rt) {
  while (rt->unprinted_count > 0) print_oldest(rt);
}

static void print_due(weir_timer *timer) {
  runtime *rt = weir_owner(timer, runtime, print_timer);
  weir_clock *clock = &rt->loop.clock;
  while (rt->unprinted_count > 0) {
    int64_t due_ns = weir_owner(rt->unprinted.next, failure, unprinted)->print_at_ns;
    if (due_ns > weir_clock_now(clock)) {
      weir_timer_start_background(clock, timer, due_ns, print_due);
      return;
    }
    print_oldest(rt);
  }
}

/* Counts a failure, and applies the queue's `on_error`. The error is at `error`. */
static void tally(lua_State *L, queue *owner, int error) {
  runtime_of(L)->unseen++;
  if (!owner) return;
  owner->failures.unseen++;
  if (owner->core.stop_on_failure) queue_note_cause(L, owner, error);
}

/* Enters the failure on top in the books. */
static void file(lua_State *L, failure *self, queue *owner) {
  runtime *rt = runtime_of(L);
  anchors_reserve(&rt->anchors, L);
  self->anchor = anchor_hold(&rt->anchors, L, -1);
  self->seen = false;
  self->print_at_ns = weir_clock_after(&rt->loop.clock, WEIR_SECOND);
  weir_list_append(&rt->unprinted, &self->unprinted);
  rt->unprinted_count++;
  if (!weir_timer_running(&rt->print_timer)) {
    weir_timer_start_background(&rt->loop.clock, &rt->print_timer, self->print_at_ns, print_due);
  }
  tally(L, owner, 1);
  if (!owner) return;
  self->book = &owner->failures;
  self->epoch = self->book->epoch;
  weir_list_append(&self->book->kept, &self->kept);
  anchor_push(&rt->anchors, L, owner->anchor);
  lua_setiuservalue(L, -2, QUEUE);
}

/* A skipped task points at the one that it needed; its failure, on top, at that one's. */
static void link_cause(lua_State *L, failure *self, int handle, const queue *owner) {
  if (task_get(L, handle, TASK_CAUSE) == LUA_TUSERDATA) {
    lua_getiuservalue(L, -1, TASK_FIRST_VALUE);
    const failure *cause = lua_touserdata(L, -1);
    self->caused_elsewhere = owner && cause->book != &owner->failures;
    lua_setiuservalue(L, -3, CAUSE);
  }
  lua_pop(L, 1);
}

/* (error, traceback, task, what or NULL) */
static int make_record(lua_State *L) {
  const weir_task *failed = lua_touserdata(L, 3);
  const char *what = lua_touserdata(L, 4);
  queue *owner = queue_of(failed->queue);
  label title = {0};
  if (what) label_add(&title, "%s ", what);
  names_add_task(&title, L, 3);
  names_add_argument(&title, L, 3);
  failure *self = create(L, &title, failed->attempts);
  if (!what) {
    task_get(L, 3, TASK_NAME);
    lua_setiuservalue(L, -2, NAME);
    if (failed->reason != WEIR_INVALID) link_cause(L, self, 3, owner);
    if (failed == runtime_of(L)->main_task) return 1;
  }
  file(L, self, owner);
  return 1;
}

/* Replaces the error and traceback on top with a failure. With no memory for one, it is printed
 * at once and counted, and the shared memory failure stands in for it. */
static void record_or_print(lua_State *L, int handle, const char *what) {
  runtime *rt = runtime_of(L);
  const weir_task *failed = lua_touserdata(L, handle);
  int error = lua_gettop(L) - 1;
  lua_pushvalue(L, error);
  lua_pushvalue(L, error + 1);
  lua_pushvalue(L, handle);
  lua_pushlightuserdata(L, (void *)what);
  bool recorded = runtime_try(L, make_record, 4, 1);
  if (!recorded) shared_push(L, MEMORY_FAILURE);
  lua_insert(L, error);
  if (failed == rt->main_task && !what) {
    rt->main_failed = true;
    report_main_failure(L);
  } else if (!recorded) {
    label title = {0};
    names_add_task(&title, L, handle);
    tally(L, queue_of(failed->queue), error + 1);
    report_failure(L, title.text, failed->attempts);
  }
  lua_settop(L, error);
  if (rt->unprinted_count > MOST_UNPRINTED) print_oldest(rt);
}

WEIR_OUT_OF_LINE void failure_record(lua_State *L, int handle) {
  record_or_print(L, handle, NULL);
  task_store(L, handle, lua_touserdata(L, handle), 1);
}

WEIR_OUT_OF_LINE void failure_record_beside(lua_State *L, const char *what) {
  runtime *rt = runtime_of(L);
  weir_task *running = rt->current->fiber.task;
  int error = lua_gettop(L) - 1;
  hold_spoil(rt);
  if (lua_type(L, error) == LUA_TSTRING && !strcmp(lua_tostring(L, error), "not enough memory")) {
    failure_push_memory_error(L);
    lua_replace(L, error);
  }
  /* That is os.exit in a cleanup, or a halt that has reached a listener. */
  if (!weir_loop_halted(&rt->loop) || !error_is(L, error, "cancelled")) {
    if (rt->loop.watched) watch_side_failure(L, error);
    anchor_push(&rt->anchors, L, task_of(running)->anchor);
    lua_insert(L, error);
    record_or_print(L, error, what);
    if (running->queue->stop_on_failure) weir_queue_cancel(running->queue);
  }
  lua_settop(L, error - 1);
}

void failure_see(lua_State *L, int index) {
  runtime *rt = runtime_of(L);
  lua_pushvalue(L, index);
  for (failure *self; (self = lua_touserdata(L, -1)) && !self->seen;) {
    self->seen = true;
    if (!self->book || self->epoch == self->book->epoch) {
      rt->unseen--;
      if (self->book) self->book->unseen--;
    }
    let_go(rt, self);
    lua_getiuservalue(L, -1, CAUSE);
    lua_remove(L, -2);
  }
  lua_pop(L, 1);
}

void failure_deliver(lua_State *L) {
  failure_see(L, -1);
  failure_push_error(L, -1);
  lua_getiuservalue(L, -2, TRACEBACK);
  traceback_deliver(L);
  lua_remove(L, -2);
}

void failure_push_skipped(lua_State *L, int handle) {
  lua_getiuservalue(L, handle, TASK_FIRST_VALUE);
  const failure *cause = lua_touserdata(L, -1);
  failure_push_error(L, -1);
  int error = lua_gettop(L);
  const char *text = error_push_text(L, error);
  /* Down a line of skips the message stays that of the first, so that it does not grow. */
  if (error_is(L, error, "skipped")) {
    weir_push_error(L, "skipped", "%s", text);
  } else {
    weir_push_error(L, "skipped", "skipped, because %s failed: %s", cause->title, text);
  }
  lua_pushvalue(L, error);
  lua_setfield(L, -2, "cause");
}

void failure_push_entry(lua_State *L, int index) {
  const failure *self = lua_touserdata(L, index);
  lua_createtable(L, 0, 3);
  if (lua_getiuservalue(L, index, NAME) != LUA_TSTRING) {
    lua_pop(L, 1);
    lua_pushstring(L, self->title);
  }
  lua_setfield(L, -2, "name");
  failure_push_error(L, index);
  lua_setfield(L, -2, "error");
  lua_pushinteger(L, self->attempts);
  lua_setfield(L, -2, "attempts");
}

void failures_raise_unseen(lua_State *L, ledger *book) {
  runtime *rt = runtime_of(L);
  if (book->unseen == 0) return;
  stack_reserve(L, MOST_LISTED + LUA_MINSTACK);
  int listed = 0;
  weir_list_each (link, &book->kept) {
    anchor_push(&rt->anchors, L, weir_owner(link, failure, kept)->anchor);
    if (++listed == MOST_LISTED) break;
  }
  summary_push(L, listed, book->unseen, 0);
  while (!weir_list_empty(&book->kept)) {
    anchor_push(&rt->anchors, L, weir_owner(book->kept.next, failure, kept)->anchor);
    failure_see(L, -1);
    lua_pop(L, 1);
  }
  rt->unseen -= book->unseen;
  book->unseen = 0;
  book->epoch++;
  traceback_deliver(L);
  lua_error(L);
}

int failure_dismiss(lua_State *L) {
  lua_getiuservalue(L, 1, TASK_FIRST_VALUE);
  const failure *self = lua_touserdata(L, -1);
  if (weir_list_linked(&self->unprinted)) print(L, -1);
  failure_see(L, -1);
  return 0;
}
