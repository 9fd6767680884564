#include "identity.h"

#include <string.h>

#include "bindings/base/runner.h"
#include "bindings/task/task.h"
#include "code.h"
#include "engine/group.h"
#include "journal.h"

/* NULL unless the scope is that of a frame of this kind. */
static void *frame_if(weir_scope *scope, frame_kind kind) {
  frame *found = frame_of(scope);
  return found && found->kind == kind ? found : NULL;
}

static weir_task *owner_of(weir_scope *root) {
  return weir_container_of(root, weir_fiber, root)->task;
}

/* The jobs of `all`, `map` and their kind count as inside their caller. */
static weir_scope *enclosing(weir_scope *scope) {
  if (scope->outer) return scope->outer;
  const weir_group *group = weir_task_group(owner_of(scope));
  return group ? group->scope : NULL;
}

/* Pushes the identity of the innermost recorded task or step, or nil. Returns its claims. */
static anchor *push_scope(lua_State *L, weir_scope *scope) {
  for (; scope; scope = enclosing(scope)) {
    recorded_frame *step = frame_if(scope, FRAME_OF_RECORDED_STEP);
    if (step) {
      lua_pushlstring(L, step->identity, step->identity_length);
      return &step->claims;
    }
    const task *whole = frame_of(scope) ? NULL : task_of(owner_of(scope));
    /* Its listeners come after its end: what they push must not depend on who found it. */
    if (whole && whole->core.options && task_extras_of(whole)->recorded && !whole->core.outcome) {
      anchor_push(&runtime_of(L)->anchors, L, whole->anchor);
      task_get(L, -1, TASK_IDENTITY);
      lua_remove(L, -2);
      return &task_extras_of(whole)->claims;
    }
  }
  lua_pushnil(L);
  return &record_floor_of(runtime_of(L))->claims;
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
    const attempt_frame *around = frame_if(scope, FRAME_OF_ATTEMPTS);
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
  *claims = anchor_new(all, L, -1);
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
  made = (claim){outermost_task(scope)->id, ++record_floor_of(rt)->claim_count};
  lua_pushlstring(L, (const char *)&made, sizeof made);
  lua_setfield(L, -3, lua_tostring(L, label_index));
  lua_pop(L, 2);
}

bool identity_push(lua_State *L, const job *recorded, int first, int count) {
  weir_scope *scope = runner_check(L)->fiber.scope;
  int label_index = recorded->at[JOB_RECORD];
  int version = recorded->at[JOB_VERSION];
  stack_reserve(L, count + LUA_MINSTACK);
  journal_push_method(L, "identify");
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

static bool may_be_retried(weir_scope *scope) {
  for (; scope; scope = enclosing(scope)) {
    const attempt_frame *around = frame_if(scope, FRAME_OF_ATTEMPTS);
    if (around && around->retries) return true;
  }
  return false;
}

bool identity_note_rows_written(lua_State *L, int64_t record_id) {
  runtime *rt = runtime_of(L);
  weir_scope *scope = rt->current->fiber.scope;
  if (!may_be_retried(scope)) return false;
  int top = lua_gettop(L);
  shared_push(L, ROWS_WRITTEN);
  task_push_handle(L, outermost_task(scope));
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
  lua_pushinteger(L, ++record_floor_of(rt)->claim_count);
  lua_rawseti(L, top + 3, record_id);
  lua_settop(L, top);
  return is_from_earlier_attempt(scope, earlier);
}
