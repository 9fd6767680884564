#include "record.h"

#include <string.h>

#include "defer.h"
#include "engine/group.h"
#include "traceback.h"
#include "wait.h"

int record_turn_on(lua_State *L) {
  lua_settop(L, 1);
  shared_set(L, JOURNAL);
  return 0;
}

static void push_method(lua_State *L, const char *name) {
  shared_push(L, JOURNAL);
  lua_getfield(L, -1, name);
  lua_insert(L, -2);
}

/* The jobs of `all`, `map` and their kind count as inside their caller. */
static weir_scope *enclosing(weir_scope *scope) {
  if (scope->outer) return scope->outer;
  const weir_group *group = weir_task_group(weir_owner(scope, weir_fiber, root)->task);
  return group ? group->scope : NULL;
}

/* The innermost recorded task or step, or NULL. */
static frame *find_recorded(weir_scope *scope) {
  for (; scope; scope = enclosing(scope)) {
    if (frame_of(scope) && frame_of(scope)->identity) return frame_of(scope);
  }
  return NULL;
}

/* A use of a label with no arguments. */
typedef struct claim {
  int64_t task_id; /* of the outermost task around it */
  int64_t number;
} claim;

static int64_t outermost_task_id(weir_scope *scope) {
  while (enclosing(scope)) scope = enclosing(scope);
  return weir_owner(scope, weir_fiber, root)->task->id;
}

/* A retry comes past the same labels again, and that is what they are for. */
static bool is_from_earlier_attempt(weir_scope *scope, claim earlier) {
  if (earlier.task_id != outermost_task_id(scope)) return false;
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

static void claim_label(lua_State *L, int label_index, weir_scope *scope, frame *recorded) {
  runtime *rt = runtime_of(L);
  push_claims(L, recorded ? &recorded->claims : &rt->claims);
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
  made = (claim){outermost_task_id(scope), ++rt->claim_count};
  lua_pushlstring(L, (const char *)&made, sizeof made);
  lua_setfield(L, -3, lua_tostring(L, label_index));
  lua_pop(L, 2);
}

bool record_identify(lua_State *L, int label_index, int first, int count) {
  weir_scope *scope = worker_check(L)->fiber.scope;
  frame *recorded = find_recorded(scope);
  stack_reserve(L, count + LUA_MINSTACK);
  if (count == 0) claim_label(L, label_index, scope, recorded);
  push_method(L, "identify");
  if (recorded) {
    lua_pushlstring(L, recorded->identity, recorded->identity_length);
  } else {
    lua_pushnil(L);
  }
  lua_pushvalue(L, label_index);
  for (int i = 0; i < count; i++) lua_pushvalue(L, first + i);
  lua_call(L, count + 3, 2);
  bool may_be_kept = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return may_be_kept;
}

typedef enum phase { LOOKED, ADMITTED, ENDED, CLEANED } phase;

typedef struct recording {
  frame frame;
  int call_size; /* the function and its arguments */
  bool whole;
} recording;

/* The stack. The results take the place of the call. */
enum { STATE = 1, HANDLER, IDENTITY, LABEL, CALL };

static int proceed(lua_State *L, int status, lua_KContext next);

static int call(lua_State *L, recording *state) {
  state->frame.identity = lua_tolstring(L, IDENTITY, &state->frame.identity_length);
  frame_enter(L, &state->frame);
  return lua_pcallk(L, state->call_size - 1, LUA_MULTRET, HANDLER, ENDED, proceed);
}

static void end_call(lua_State *L, recording *state, int status) {
  if (state->frame.claims) anchor_drop(&runtime_of(L)->anchors, &state->frame.claims);
  bool succeeded = frame_leave(L, &state->frame, status);
  stack_reserve(L, 4);
  if (!succeeded) {
    traceback_push(L, -1);
    traceback_rethrow(L);
  }
  wait_end(L); /* what it returns after hiding a cancellation may be anything */
}

static int return_results(lua_State *L, int status, lua_KContext below) {
  (void)status;
  return lua_gettop(L) - (int)below;
}

static int proceed(lua_State *L, int status, lua_KContext next) {
  recording *state = lua_touserdata(L, STATE);
  worker *self = runtime_of(L)->current;
  switch ((phase)next) {
    case LOOKED:
      if (lua_gettop(L) >= CALL + state->call_size) {
        stack_reserve(L, 4);
        wait_end(L);
        return lua_gettop(L) - (CALL + state->call_size);
      }
      if (state->whole && !self->fiber.task->running) { /* it had only seemed to be kept */
        weir_task_readmit(wait_check(L)->fiber.task, 0);
        return lua_yieldk(L, 0, ADMITTED, proceed);
      }
      /* fall through */
    case ADMITTED:
      wait_end(L);
      status = call(L, state);
      /* fall through */
    case ENDED:
      end_call(L, state, status);
      if (state->whole && self->has_cleanups) {
        lua_pushcfunction(L, defer_run_all);
        lua_callk(L, 0, 0, CLEANED, proceed);
      }
      /* fall through */
    case CLEANED: break;
  }
  push_method(L, "keep");
  lua_rotate(L, IDENTITY, 2);
  lua_callk(L, lua_gettop(L) - IDENTITY, LUA_MULTRET, HANDLER, return_results);
  return return_results(L, LUA_OK, HANDLER);
}

static int run(lua_State *L, bool whole) {
  wait_check(L); /* now, not once the work is done */
  recording *state = lua_newuserdatauv(L, sizeof *state, 0);
  lua_pushcfunction(L, traceback_handler);
  lua_rotate(L, STATE, 2);
  *state = (recording){
      .frame.timeout_ns = WEIR_NEVER, .call_size = lua_gettop(L) - LABEL, .whole = whole};
  push_method(L, "load");
  lua_pushvalue(L, IDENTITY);
  lua_pushvalue(L, LABEL);
  lua_callk(L, 3, LUA_MULTRET, LOOKED, proceed);
  return proceed(L, LUA_OK, LOOKED);
}

int record_run_step(lua_State *L) { return run(L, false); }

int record_run_task(lua_State *L) { return run(L, true); }
