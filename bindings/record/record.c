#include "record.h"

#include <stdlib.h>
#include <string.h>

#include "bindings/errors/traceback.h"
#include "bindings/runtime/bundled.h"
#include "bindings/runtime/library.h"
#include "bindings/task/defer.h"
#include "bindings/task/task.h"
#include "bindings/wait/wait.h"
#include "code.h"
#include "engine/group.h"
#include "hold.h"

int record_turn_on(lua_State *L) {
  records *all = &runtime_of(L)->records;
  all->last_id = luaL_checkinteger(L, 2);
  lua_createtable(L, 0, 1);
  lua_pushliteral(L, "k");
  lua_setfield(L, -2, "__mode");
  lua_newtable(L);
  lua_insert(L, -2);
  lua_setmetatable(L, -2);
  shared_set(L, ROWS_WRITTEN);
  lua_settop(L, 1);
  shared_set(L, JOURNAL);
  return 0;
}

static void push_method(lua_State *L, const char *name) {
  shared_push(L, JOURNAL);
  lua_getfield(L, -1, name);
  lua_insert(L, -2);
}

static weir_task *owner_of(weir_scope *root) { return weir_owner(root, weir_fiber, root)->task; }

/* The jobs of `all`, `map` and their kind count as inside their caller. */
static weir_scope *enclosing(weir_scope *scope) {
  if (scope->outer) return scope->outer;
  const weir_group *group = weir_task_group(owner_of(scope));
  return group ? group->scope : NULL;
}

/* Pushes the identity of the innermost recorded task or step, or nil. Returns its claims. */
static anchor *push_scope(lua_State *L, weir_scope *scope) {
  for (; scope; scope = enclosing(scope)) {
    frame *step = frame_of(scope);
    if (step && step->identity) {
      lua_pushlstring(L, step->identity, step->identity_length);
      return &step->claims;
    }
    const task *whole = step ? NULL : task_of(owner_of(scope));
    /* Its listeners come after its end: what they push must not depend on who found it. */
    if (whole && whole->core.terms && task_extras_of(whole)->recorded && !whole->core.outcome) {
      anchor_push(&runtime_of(L)->anchors, L, whole->anchor);
      task_get(L, -1, TASK_IDENTITY);
      lua_remove(L, -2);
      return &task_extras_of(whole)->claims;
    }
  }
  lua_pushnil(L);
  return &runtime_of(L)->records.claims;
}

/* A use of a label with no arguments. */
typedef struct claim {
  int64_t task_id; /* of the outermost task around it */
  int64_t number;
} claim;

static weir_task *outermost_task(weir_scope *scope) {
  while (enclosing(scope)) scope = enclosing(scope);
  return owner_of(scope);
}

/* A retry comes past the same labels again, and that is what they are for. */
static bool is_from_earlier_attempt(weir_scope *scope, claim earlier) {
  if (earlier.task_id != outermost_task(scope)->id) return false;
  for (; scope; scope = enclosing(scope)) {
    const frame *around = frame_of(scope);
    if (around && earlier.number > around->claims_before_first &&
        earlier.number <= around->claims_before_this) {
      return true;
    }
  }
  return false;
}

static void push_claims(lua_State *L, anchor *claims) {
  anchors *all = &runtime_of(L)->anchors;
  if (*claims) {
    anchor_push(all, L, *claims);
    return;
  }
  lua_newtable(L);
  anchors_reserve(all, L);
  *claims = anchor_hold(all, L, -1);
}

static void claim_label(lua_State *L, int label_index, weir_scope *scope, anchor *claims) {
  runtime *rt = runtime_of(L);
  push_claims(L, claims);
  claim made;
  if (lua_getfield(L, -1, lua_tostring(L, label_index)) != LUA_TNIL) {
    memcpy(&made, lua_tostring(L, -1), sizeof made);
    if (!is_from_earlier_attempt(scope, made)) {
      weir_misuse(L,
                  "the label '%s' is used twice with no arguments, so both would get one result; "
                  "pass what tells them apart as arguments, not in a closure",
                  lua_tostring(L, label_index));
    }
  }
  made = (claim){outermost_task(scope)->id, ++rt->records.claim_count};
  lua_pushlstring(L, (const char *)&made, sizeof made);
  lua_setfield(L, -3, lua_tostring(L, label_index));
  lua_pop(L, 2);
}

bool record_identify(lua_State *L, const job *recorded, int first, int count) {
  weir_scope *scope = worker_check(L)->fiber.scope;
  int label_index = recorded->at[JOB_RECORD];
  int version = recorded->at[JOB_VERSION];
  stack_reserve(L, count + LUA_MINSTACK);
  push_method(L, "identify");
  anchor *claims = push_scope(L, scope);
  if (count == 0) claim_label(L, label_index, scope, claims);
  lua_pushvalue(L, label_index);
  lua_pushboolean(L, version);
  if (version) lua_pushvalue(L, version);
  for (int i = 0; i < count; i++) lua_pushvalue(L, first + i);
  lua_call(L, count + 4 + !!version, 2);
  lua_Integer row = lua_tointeger(L, -1);
  lua_pop(L, 1);
  if (!version) code_check(L, label_index, recorded->body, row);
  return row > 0;
}

/* The stack of both runs. The results take the place of the call. */
enum { IDENTITY = 1, LABEL, CALL };

static void look_up(lua_State *L, int call_end, lua_KFunction then) {
  wait_check(L); /* now, not once the work is done */
  push_method(L, "load");
  lua_pushvalue(L, IDENTITY);
  lua_pushvalue(L, LABEL);
  lua_pushinteger(L, hold_current_id(runtime_of(L)));
  lua_callk(L, 4, LUA_MULTRET, call_end, then);
}

/* Any number of results may have used up the stack. What a call returns after hiding a
 * cancellation may be anything. */
static void end_call(lua_State *L) {
  stack_reserve(L, 5);
  wait_end(L);
}

static bool may_be_retried(weir_scope *scope) {
  while (scope && !(frame_of(scope) && frame_of(scope)->retries)) scope = enclosing(scope);
  return scope;
}

/* Notes that the running code has written the rows of that record. Returns whether an earlier
 * attempt has, which reaches the same steps as this one. */
static bool note_rows_written(lua_State *L, int64_t record_id) {
  runtime *rt = runtime_of(L);
  weir_scope *scope = rt->current->fiber.scope;
  if (!may_be_retried(scope)) return false;
  int top = lua_gettop(L);
  shared_push(L, ROWS_WRITTEN);
  anchor_push(&rt->anchors, L, task_of(outermost_task(scope))->anchor);
  lua_pushvalue(L, -1);
  if (lua_rawget(L, top + 1) == LUA_TNIL) {
    lua_newtable(L);
    lua_copy(L, -1, -2);
    lua_pushvalue(L, top + 2);
    lua_insert(L, -2);
    lua_rawset(L, top + 1);
  }
  lua_rawgeti(L, top + 3, record_id);
  claim earlier = {outermost_task(scope)->id, lua_tointeger(L, -1)};
  lua_pushinteger(L, ++rt->records.claim_count);
  lua_rawseti(L, top + 3, record_id);
  lua_settop(L, top);
  return is_from_earlier_attempt(scope, earlier);
}

static int return_reused(lua_State *L, int status, lua_KContext call_end) {
  (void)status;
  return lua_gettop(L) - (int)call_end - 1;
}

/* After the call is the id of the record's rows, or 0; then the results. A result that is still
 * held for other work has its complement: it is good enough to go on with, but not to be kept. */
static int reuse(lua_State *L, int call_end) {
  runtime *rt = runtime_of(L);
  int64_t record_id = lua_tointeger(L, call_end + 1);
  if (record_id < 0) {
    hold_spoil(rt);
    record_id = ~record_id;
  }
  if (record_id != 0) {
    stack_reserve(L, LUA_MINSTACK);
    bundled_push_field(L, "weir.resume", "reuse_rows");
    lua_pushvalue(L, LABEL);
    lua_pushinteger(L, record_id);
    lua_pushinteger(L, hold_current_id(rt));
    lua_pushboolean(L, note_rows_written(L, record_id));
    lua_callk(L, 4, 0, call_end, return_reused);
  }
  return return_reused(L, LUA_OK, call_end);
}

static void begin(lua_State *L) {
  hold_begin(L, lua_tostring(L, LABEL));
  int64_t outer_id = hold_link(runtime_of(L));
  if (!outer_id) return;
  stack_reserve(L, LUA_MINSTACK);
  bundled_push_field(L, "weir.resume", "link_rows");
  lua_pushinteger(L, outer_id);
  lua_pushinteger(L, hold_current_id(runtime_of(L)));
  lua_call(L, 2, 0);
}

static int kept(lua_State *L, int status, lua_KContext verdict) {
  (void)status;
  hold_end(runtime_of(L), verdict == HOLD_HELD ? (uint32_t)lua_tointeger(L, 1) : 0);
  return lua_gettop(L) - 1;
}

/* Lua's functions report a failure by returning `nil, err`. */
static bool results_are_an_error(lua_State *L) {
  return lua_isnil(L, CALL) && !lua_isnoneornil(L, CALL + 1);
}

static int keep(lua_State *L) {
  runtime *rt = runtime_of(L);
  hold_verdict verdict = hold_judge(rt);
  if (verdict == HOLD_NEVER || results_are_an_error(L)) {
    hold_end(rt, 0);
    return lua_gettop(L) - LABEL;
  }
  int64_t record_id = hold_close_rows(rt, verdict);
  stack_reserve(L, LUA_MINSTACK);
  if (record_id) note_rows_written(L, record_id);
  if (verdict == HOLD_HELD) {
    lua_pushinteger(L, hold_outer_id(rt));
  } else {
    lua_pushnil(L);
  }
  lua_pushinteger(L, record_id);
  lua_rotate(L, CALL, 2);
  push_method(L, "keep");
  lua_rotate(L, IDENTITY, 2);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, verdict, kept);
  return kept(L, LUA_OK, verdict);
}

static int step_returned(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  end_call(L);
  return keep(L);
}

static int run_and_keep_step(lua_State *L) {
  begin(L);
  lua_callk(L, lua_gettop(L) - CALL, LUA_MULTRET, 0, step_returned);
  return step_returned(L, LUA_OK, 0);
}

static int step_ended(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  frame *own = lua_touserdata(L, CALL);
  if (own->claims) anchor_drop(&runtime_of(L)->anchors, &own->claims);
  hold_unwind(runtime_of(L), own->former_record);
  if (frame_leave(L, own, status)) return lua_gettop(L) - CALL - 1;
  stack_reserve(L, 4);
  traceback_push(L, -1);
  return traceback_rethrow(L);
}

static int step_looked_up(lua_State *L, int status, lua_KContext call_end) {
  (void)status;
  end_call(L);
  if (lua_gettop(L) > call_end) return reuse(L, (int)call_end);
  frame *own = lua_newuserdatauv(L, sizeof *own, 0);
  *own = (frame){.timeout_ns = WEIR_NEVER, .former_record = runtime_of(L)->current->record};
  own->identity = lua_tolstring(L, IDENTITY, &own->identity_length);
  lua_pushcfunction(L, traceback_handler);
  lua_pushcfunction(L, run_and_keep_step);
  lua_pushvalue(L, IDENTITY);
  lua_pushvalue(L, LABEL);
  lua_rotate(L, CALL, 5);
  frame_enter(L, own);
  return step_ended(L, lua_pcallk(L, (int)call_end, LUA_MULTRET, CALL + 1, 0, step_ended), 0);
}

int record_run_step(lua_State *L) {
  int call_end = lua_gettop(L);
  look_up(L, call_end, step_looked_up);
  return step_looked_up(L, LUA_OK, call_end);
}

static int task_cleaned(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  task *running = task_of(runtime_of(L)->current->fiber.task);
  task_extras_of(running)->gave_error = results_are_an_error(L);
  return keep(L);
}

/* A cleanup may be what completes the work, so they come first. */
static int task_ended(lua_State *L, int status, lua_KContext unused) {
  end_call(L);
  if (runtime_of(L)->current->has_cleanups) {
    lua_pushcfunction(L, defer_run_all);
    lua_callk(L, 0, 0, 0, task_cleaned);
  }
  return task_cleaned(L, status, unused);
}

static int task_looked_up(lua_State *L, int status, lua_KContext call_end) {
  weir_task *running = runtime_of(L)->current->fiber.task;
  end_call(L);
  if (lua_gettop(L) > call_end) return reuse(L, (int)call_end);
  if (!running->running) { /* it had only seemed to be kept */
    weir_task_readmit(running, 0);
    return lua_yieldk(L, 0, call_end, task_looked_up);
  }
  begin(L);
  lua_callk(L, (int)call_end - CALL, LUA_MULTRET, 0, task_ended);
  return task_ended(L, status, 0);
}

int record_run_task(lua_State *L) {
  int call_end = lua_gettop(L);
  look_up(L, call_end, task_looked_up);
  return task_looked_up(L, LUA_OK, call_end);
}

/* Rows for which there is no memory stay held, and their work is done again by the next run. */
void record_note_safe(runtime *rt, const uint32_t *rows, size_t count) {
  records *all = &rt->records;
  if (count > all->safe_capacity - all->safe_count) {
    size_t capacity = 2 * all->safe_count + count;
    uint32_t *larger = realloc(all->safe_rows, capacity * sizeof *larger);
    if (!larger) return;
    all->safe_rows = larger;
    all->safe_capacity = capacity;
  }
  for (size_t i = 0; i < count; i++) all->safe_rows[all->safe_count++] = rows[i];
}

static int release_rows(lua_State *L) {
  records *all = &runtime_of(L)->records;
  push_method(L, "release");
  lua_pushlightuserdata(L, all->safe_rows);
  lua_pushinteger(L, (lua_Integer)all->safe_count);
  lua_call(L, 3, 0);
  return 0;
}

static void forget_safe_rows(records *all) {
  free(all->safe_rows);
  all->safe_rows = NULL;
  all->safe_count = all->safe_capacity = 0;
}

void record_tend(runtime *rt) {
  hold_tend(rt);
  if (rt->records.safe_count > 0 && runtime_try(rt->main, release_rows, 0, 0)) {
    forget_safe_rows(&rt->records);
  }
}

static int close_file(lua_State *L) {
  bundled_push_field(L, "weir.resume", "close");
  lua_call(L, 0, 0);
  return 0;
}

void record_finish(runtime *rt) {
  if (!record_is_on(rt->main)) return;
  standard_flush(standard_of(stdout)); /* a reader that was given up shows as a failure */
  record_tend(rt);
  forget_safe_rows(&rt->records);
  runtime_try(rt->main, close_file, 0, 0);
}
