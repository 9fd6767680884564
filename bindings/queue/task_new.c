#include "task_new.h"

#include "bindings/base/pack.h"
#include "bindings/record/hold.h"
#include "bindings/record/identity.h"
#include "bindings/record/journal.h"
#include "bindings/record/workflow.h"
#include "bindings/task/chain.h"
#include "bindings/task/job_read.h"
#include "cost.h"
#include "floor.h"
#include "stored_quota.h"

/* Tables with more entries than this are not looked into for the default of `bytes`. */
enum { MAX_ENTRIES_MEASURED = 32 };

/* Sums of declared bytes stay far from overflow. */
#define MAX_BYTES (INT64_C(1) << 44)

WEIR_OUT_OF_LINE static int64_t table_bytes(lua_State *L, int table) {
  int64_t bytes = 0;
  int entries = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (++entries > MAX_ENTRIES_MEASURED) {
      lua_pop(L, 2);
      return 0;
    }
    if (lua_type(L, -1) == LUA_TSTRING) bytes += (int64_t)lua_rawlen(L, -1);
  }
  return bytes;
}

int64_t task_result_bytes(lua_State *L, int handle) {
  const task *self = lua_touserdata(L, handle);
  if (self->core.outcome != WEIR_SUCCEEDED) return 0;
  int64_t bytes = 0;
  for (int count = task_push_values(L, handle); count > 0; count--) {
    if (lua_type(L, -1) == LUA_TSTRING) bytes += (int64_t)lua_rawlen(L, -1);
    if (lua_type(L, -1) == LUA_TTABLE) bytes += table_bytes(L, lua_gettop(L));
    lua_pop(L, 1);
  }
  return bytes;
}

/* Counts the value at `index`, of Lua type `type`, among the task's arguments. */
static void measure(lua_State *L, task *self, int index, int type) {
  if (type < LUA_TSTRING) return;
  self->holds_objects = true;
  if (type == LUA_TSTRING) self->core.bytes += (int64_t)lua_rawlen(L, index);
  if (type == LUA_TTABLE) self->core.bytes += table_bytes(L, lua_absindex(L, index));
}

/* Pushes a task that holds the body, and has `room` for arguments but none yet. */
static task *allocate(lua_State *L, int body, int room, size_t extras_size, int extra_values) {
  task *self = lua_newuserdatauv(L, sizeof *self + extras_size, TASK_BODY + room + extra_values);
  *self = (task){.room = (uint8_t)room};
  shared_push(L, TASK_METATABLE);
  lua_setmetatable(L, -2);
  lua_pushvalue(L, body);
  lua_setiuservalue(L, -2, TASK_BODY);
  return self;
}

/* The task is on top. */
static void add_argument(lua_State *L, task *self, int index) {
  measure(L, self, index, lua_type(L, index));
  lua_pushvalue(L, index);
  lua_setiuservalue(L, -2, TASK_FIRST_VALUE + self->count++);
}

/* The task is on top. */
WEIR_OUT_OF_LINE static void pack_arguments(lua_State *L, task *self, int first, int count) {
  stack_reserve(L, count + LUA_MINSTACK);
  for (int i = 0; i < count; i++) {
    measure(L, self, first + i, lua_type(L, first + i));
    lua_pushvalue(L, first + i);
  }
  pack_values(L, count);
  lua_setiuservalue(L, -2, TASK_FIRST_VALUE);
  self->count = TASK_PACKED;
  self->holds_objects = self->is_elaborate = true;
}

/* Pushes a task that holds the body and the `count` arguments from `first` on. */
static task *create(lua_State *L, int body, int first, int count, size_t extras_size,
                    int extra_values) {
  bool packed = count > TASK_MAX_ROOM;
  task *self = allocate(L, body, packed || count == 0 ? 1 : count, extras_size, extra_values);
  if (WEIR_LIKELY(count == 1)) {
    add_argument(L, self, first);
  } else if (packed) {
    pack_arguments(L, self, first, count);
  } else {
    for (int i = 0; i < count; i++) add_argument(L, self, first + i);
  }
  return self;
}

/* The queue's retry policy stays with the queue. */
static void apply_defaults(job *wanted, const queue *target) {
  if (!job_has(wanted, JOB_TIMEOUT)) wanted->timeout_ns = target->timeout_ns;
  if (!job_has(wanted, JOB_DEADLINE)) wanted->deadline_ns = target->deadline_ns;
  if (target->retries) wanted->given |= 1U << JOB_RETRY;
}

/* Puts them on the stack, which keeps them alive whatever happens to their list meanwhile. */
static int push_needs(lua_State *L, int list) {
  lua_Unsigned length = lua_rawlen(L, list);
  int count = length < LUAI_MAXSTACK ? (int)length : LUAI_MAXSTACK;
  if (count > 2) stack_reserve(L, count + LUA_MINSTACK);
  for (int i = 1; i <= count; i++) {
    lua_rawgeti(L, list, i);
    if (!task_test(L, -1)) weir_bad_value(L, -1, "needs", "only tasks in the list");
  }
  if (count == 0) {
    lua_pushnil(L);
    if (lua_next(L, list)) weir_bad_value(L, list, "needs", "a list of tasks with no nil in it");
  }
  return count;
}

/* The task is on top. */
static void keep_option(lua_State *L, const task *self, const job *wanted, job_option option,
                        task_extra_value as) {
  if (!wanted->at[option]) return;
  lua_pushvalue(L, wanted->at[option]);
  lua_setiuservalue(L, -2, task_extra_position(self, as));
}

static int count_extra_values(const job *wanted) {
  if (wanted->at[JOB_RECORD]) return TASK_IDENTITY + 1;
  if (wanted->at[JOB_NAME]) return TASK_NAME + 1;
  if (wanted->at[JOB_KEY]) return TASK_KEY + 1;
  if (wanted->at[JOB_RETRY]) return TASK_RETRY + 1;
  return wanted->at[JOB_NEEDS] ? TASK_CAUSE + 1 : 0;
}

static bool is_timed(const job *wanted) {
  return wanted->delay_ns > 0 || wanted->deadline_ns != WEIR_NEVER;
}

/* Sets all of the extras but the needs and the estimates of the costs. */
static void set_extras(lua_State *L, task *self, const job *wanted, size_t quota_count,
                       int need_count) {
  task_extras *extras = (task_extras *)(self + 1);
  weir_timing *timing = (weir_timing *)(extras + 1);
  *extras = (task_extras){
      .options.priority = wanted->priority,
      .options.slots = wanted->slots < WEIR_MAX_SLOTS ? (int32_t)wanted->slots : WEIR_MAX_SLOTS,
      .options.cost = wanted->cost,
      .options.need_count = (uint32_t)need_count,
      .timeout_ns = wanted->timeout_ns,
      .retries = job_has(wanted, JOB_RETRY),
      .keyed = wanted->at[JOB_KEY] != 0,
  };
  self->core.options = &extras->options;
  if (is_timed(wanted)) {
    *timing = (weir_timing){.delay_ns = wanted->delay_ns, .deadline_ns = wanted->deadline_ns};
    extras->options.timing = timing++;
  }
  extras->options.needs = (weir_need *)timing;
  if (quota_count > 0) {
    extras->options.costs = (weir_costs *)(extras->options.needs + need_count);
    *extras->options.costs = (weir_costs){0};
    extras->stores_cost = journal_is_open(L);
  }
  if (task_needs_attempts(extras)) self->is_elaborate = true;
  if (job_has(wanted, JOB_BYTES)) {
    self->core.bytes = wanted->bytes < MAX_BYTES ? wanted->bytes : MAX_BYTES;
  }
}

/* The `count` arguments from `first` on, and what the task is to have room for. */
typedef struct arguments {
  int first, count;
  bool keeps_item; /* see `task` */
  int extra_values;
} arguments;

static task *create_sized(lua_State *L, int body, arguments given, size_t size) {
  int values = given.extra_values + given.keeps_item;
  task *self = create(L, body, given.first, given.count, size, values);
  if (!given.keeps_item) return self;
  self->keeps_item = true;
  lua_pushvalue(L, given.first);
  lua_setiuservalue(L, -2, task_item_position(self));
  return self;
}

static task *create_with_extras(lua_State *L, const job *wanted, const queue *target,
                                arguments given) {
  int need_count = wanted->at[JOB_NEEDS] ? push_needs(L, wanted->at[JOB_NEEDS]) : 0;
  size_t quota_count = target ? target->core.quota_count : 0;
  size_t size = sizeof(task_extras) + is_timed(wanted) * sizeof(weir_timing) +
                (size_t)need_count * sizeof(weir_need) + (quota_count > 0) * sizeof(weir_costs) +
                quota_count * sizeof(weir_quota_cost);
  task *self = create_sized(L, wanted->body, given, size);
  set_extras(L, self, wanted, quota_count, need_count);
  for (int i = 0; i < need_count; i++) {
    self->core.options->needs[i] = (weir_need){.needed = lua_touserdata(L, i - need_count - 1)};
  }
  keep_option(L, self, wanted, JOB_NAME, TASK_NAME);
  keep_option(L, self, wanted, JOB_KEY, TASK_KEY);
  keep_option(L, self, wanted, JOB_RETRY, TASK_RETRY);
  if (quota_count > 0) cost_estimate(L, wanted, target, self->core.options->costs->of);
  return self;
}

WEIR_OUT_OF_LINE static task *create_recorded(lua_State *L, job wanted, const queue *target,
                                              task_role role, arguments given) {
  bool may_be_kept = journal_is_open(L) && identity_push(L, &wanted, given.first, given.count);
  int identity = lua_gettop(L);
  if (workflow_is_hooked(L)) workflow_bind_task(L, &wanted, role != TASK_ALONE);
  if (!journal_is_open(L)) wanted.at[JOB_RECORD] = 0;
  if (may_be_kept) wanted.delay_ns = 0;
  task *self = create_with_extras(L, &wanted, target, given);
  if (workflow_is_hooked(L) && role == TASK_ALONE) workflow_note_pushed(L);
  if (!journal_is_open(L)) return self;
  task_extras_of(self)->recorded = self->is_elaborate = true;
  if (may_be_kept) self->core.options->replay = WEIR_REPLAY_PENDING;
  keep_option(L, self, &wanted, JOB_RECORD, TASK_LABEL);
  lua_pushvalue(L, identity);
  task_set(L, -2, TASK_IDENTITY);
  return self;
}

/* The job has its defaults, and no option that is still to be computed. */
static task *create_computed(lua_State *L, const job *wanted, const queue *target, task_role role,
                             arguments given) {
  if (wanted->at[JOB_RECORD]) return create_recorded(L, *wanted, target, role, given);
  return create_with_extras(L, wanted, target, given);
}

static task *create_without_extras(lua_State *L, int body, int first, int count,
                                   const queue *target) {
  task *self = create(L, body, first, count, 0, 0);
  if (target && WEIR_UNLIKELY(target->gives_attempts)) self->is_elaborate = true;
  return self;
}

static bool needs_extras(lua_State *L, const queue *target, task_role role) {
  const runtime *rt = runtime_of(L);
  return role != TASK_ALONE || (target && target->gives_options) || group_current_adopter(rt) ||
         (hold_is_possible(rt) && hold_current(rt));
}

void task_read_item_job(lua_State *L, int index, const queue *target, item_job *self) {
  job_read(L, index, &self->wanted);
  apply_defaults(&self->wanted, target);
  const job *wanted = &self->wanted;
  self->extra_values = count_extra_values(wanted);
  self->has_fixed_extras = !wanted->computed && !is_timed(wanted) && !job_has(wanted, JOB_BYTES) &&
                           !wanted->at[JOB_KEY] && target->core.quota_count == 0;
  self->target = target;
  self->item = lua_gettop(L) + 1;
  stack_reserve(L, self->item + JOB_OPTION_COUNT + LUA_MINSTACK);
}

/* (queue, the job's values, item, job, result) Returns what it has computed. */
static int compute_item(lua_State *L) {
  item_job *self = lua_touserdata(L, -2);
  job *computed = lua_touserdata(L, -1);
  stack_reserve(L, JOB_OPTION_COUNT + LUA_MINSTACK);
  job_compute(L, computed, self->item, 1);
  if (self->target->core.quota_count > 0) cost_estimate(L, computed, self->target, self->costs);
  return lua_gettop(L) - self->item - 2;
}

WEIR_OUT_OF_LINE bool task_compute_item(lua_State *L, item_job *self, job *computed) {
  *computed = self->wanted;
  lua_pushcfunction(L, compute_item);
  for (int i = 1; i <= self->item; i++) lua_pushvalue(L, i);
  lua_pushlightuserdata(L, self);
  lua_pushlightuserdata(L, computed);
  int status = lua_pcall(L, self->item + 2, LUA_MULTRET, 0);
  if (status == LUA_ERRMEM) lua_error(L);
  if (status != LUA_OK) return false;
  for (unsigned left = self->wanted.computed; left; left &= left - 1) {
    int *at = &computed->at[__builtin_ctz(left)];
    if (*at) *at -= 2;
  }
  return true;
}

WEIR_HOT WEIR_OUT_OF_LINE static task *create_item(lua_State *L, item_job *self,
                                                   const job *computed) {
  arguments given = {self->item, 1, self->keeps_item, self->extra_values};
  task *made = create_computed(L, computed, self->target, TASK_MEMBER, given);
  made->is_reusable = !self->keeps_item && !computed->at[JOB_NEEDS] && !computed->at[JOB_RECORD];
  made->wanted_results = self->wanted_results;
  size_t quota_count = self->target->core.quota_count;
  for (size_t i = 0; i < quota_count; i++) self->costs[i] = made->core.options->costs->of[i];
  self->model = *task_extras_of(made);
  self->has_model = self->keeps_item && self->has_fixed_extras && self->extra_values == 0;
  return made;
}

task *task_new_item(lua_State *L, item_job *self, const job *computed) {
  if (!self->has_model) return create_item(L, self, computed);
  task *made = create_sized(L, computed->body, (arguments){self->item, 1, .keeps_item = true},
                            sizeof(task_extras));
  task_extras *extras = (task_extras *)(made + 1);
  *extras = self->model;
  extras->options.needs = NULL;
  made->core.options = &extras->options;
  made->is_elaborate = task_needs_attempts(extras);
  return made;
}

WEIR_RARE task *task_new_invalid(lua_State *L, const item_job *self) {
  int error = lua_gettop(L);
  const job *wanted = &self->wanted;
  arguments given = {self->item, 1, self->keeps_item, TASK_NAME + 1};
  task *made = create_sized(L, wanted->body, given, sizeof(task_extras));
  set_extras(L, made, &JOB_DEFAULTS, 0, 0);
  made->core.reason = WEIR_REASON_INVALID;
  if (!(wanted->computed >> JOB_NAME & 1)) keep_option(L, made, wanted, JOB_NAME, TASK_NAME);
  lua_pushvalue(L, error);
  task_set(L, -2, TASK_CAUSE);
  return made;
}

/* The task is on top. */
static void renew_option(lua_State *L, const job *computed, job_option option,
                         task_extra_value as) {
  if (computed->at[option]) {
    lua_pushvalue(L, computed->at[option]);
  } else {
    lua_pushnil(L);
  }
  task_set(L, -2, as);
}

WEIR_OUT_OF_LINE static void renew_in_full(lua_State *L, task *spare, const item_job *self,
                                           const job *computed) {
  size_t quota_count = self->target->core.quota_count;
  set_extras(L, spare, computed, quota_count, 0);
  for (size_t i = 0; i < quota_count; i++) spare->core.options->costs->of[i] = self->costs[i];
  anchor_push(&runtime_of(L)->anchors, L, spare->anchor);
  lua_pushvalue(L, self->item);
  lua_setiuservalue(L, -2, TASK_FIRST_VALUE);
  if (self->wanted.computed >> JOB_NAME & 1) renew_option(L, computed, JOB_NAME, TASK_NAME);
  if (self->wanted.computed >> JOB_KEY & 1) renew_option(L, computed, JOB_KEY, TASK_KEY);
}

bool task_renew(lua_State *L, task *spare, const item_job *self, const job *computed, int type) {
  weir_task_reset(&spare->core);
  spare->count = 1;
  spare->holds_objects = false;
  measure(L, spare, self->item, type);
  if (WEIR_UNLIKELY(!self->has_fixed_extras)) {
    renew_in_full(L, spare, self, computed);
    return false;
  }
  task_set_first_value(L, &runtime_of(L)->anchors, spare);
  return true;
}

void task_push_invalid(lua_State *L, int handle) {
  if (task_get(L, handle, TASK_CAUSE) != LUA_TSTRING) return;
  label item = {0};
  task_push_first_value(L, handle);
  label_add_value(&item, L, -1);
  lua_pop(L, 1);
  lua_Integer index = task_extras_of(lua_touserdata(L, handle))->tag;
  lua_pushfstring(L, ", for item %I (%s)", index, item.text);
  lua_concat(L, 2);
}

WEIR_HOT WEIR_OUT_OF_LINE static task *create_from_job(lua_State *L, int index, int count,
                                                       const queue *target, task_role role) {
  if (count < 0) weir_bad_value(L, index, "job", "a function or a table of steps");
  job wanted;
  job_read(L, index, &wanted);
  if (!wanted.given && !needs_extras(L, target, role)) {
    return create_without_extras(L, wanted.body, index + 1, count, target);
  }
  if (wanted.computed) job_compute(L, &wanted, index + 1, count);
  if (target) apply_defaults(&wanted, target);
  if (target && target->core.quota_count > 0 && journal_is_open(L)) quota_restore(L, 1);
  arguments given = {index + 1, count, .extra_values = count_extra_values(&wanted)};
  return create_computed(L, &wanted, target, role, given);
}

task *task_new(lua_State *L, int index, const queue *target, task_role role) {
  int count = lua_gettop(L) - index;
  if (WEIR_UNLIKELY(needs_extras(L, target, role)) ||
      (lua_type(L, index) != LUA_TFUNCTION && !chain_unwrap(L, index))) {
    return create_from_job(L, index, count, target, role);
  }
  return create_without_extras(L, index, index + 1, count, target);
}
