#include "snapshot.h"

#include "bindings/base/fields.h"
#include "bindings/task/task.h"
#include "floor.h"
#include "task_list.h"

/* These keep a snapshot quick, however many queues and waiting tasks there are. */
enum { MAX_QUEUES = 100, MAX_TASKS_PASSED = 20000 };

/* From 1 ms to 5,000 s, at 1, 2.5 and 5 of each decade. */
enum { FIRST_SHOWN_BUCKET = 30, LAST_SHOWN_BUCKET = 97 };

static bool is_shown(int bucket) {
  return bucket >= FIRST_SHOWN_BUCKET && (bucket % 10 == 0 || bucket % 10 == 4 || bucket % 10 == 7);
}

static weir_queue *queue_at(weir_list *link) { return weir_container_of(link, weir_queue, link); }

static void append(lua_State *L) { lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1); }

static void set_outcomes(lua_State *L, const int64_t ended[WEIR_OUTCOMES], int64_t retried) {
  set_count(L, "done", ended[WEIR_SUCCEEDED]);
  set_count(L, "failed", ended[WEIR_FAILED]);
  set_count(L, "cancelled", ended[WEIR_CANCELLED]);
  set_count(L, "retried", retried);
}

/* Sets `total`, the number of tasks that the queue will have had in the end, if that is known: its
 * sources know their size, or it is closed or waited for, or main has ended. */
static void set_total(lua_State *L, const queue *self) {
  const weir_queue *core = &self->core;
  bool is_known = self->known_sources > 0 || core->closed || !weir_list_empty(&core->joiners) ||
                  !runtime_of(L)->main_task;
  if (!is_known || self->unknown_sources > 0) return;
  int64_t blocked_pushes = core->invited != NULL;
  for (const weir_list *link = core->producers.next; link != &core->producers; link = link->next)
    blocked_pushes++;
  set_count(L, "total", core->submitted + self->expected + blocked_pushes);
}

static void set_awaited_quota(lua_State *L, const queue *self) {
  const weir_quota *quota = self->core.awaited_quota;
  lua_createtable(L, 0, 3);
  set_number(L, "amount", quota->amount);
  set_seconds(L, "period", (double)quota->period_ns);
  queue_get(L, self, QUEUE_QUOTA_NAMES);
  lua_rawgeti(L, -1, quota - self->quotas + 1);
  lua_setfield(L, -3, "name");
  lua_pop(L, 1);
  lua_setfield(L, -2, "quota");
}

/* The exact bound that holds a queue, and the figures that go with it. */
static void set_queue_details(lua_State *L, const queue *self) {
  const weir_queue *core = &self->core;
  set_count(L, "skipped", self->metering.skipped);
  set_flag(L, "closed", core->closed);
  if (core->unfinished == 0) return;
  bottleneck bound = bottleneck_of(core);
  set_text(L, "held_by", BOTTLENECK_NAMES[bound]);
  if (bound == BOTTLENECK_KEY_LIMIT) set_count(L, "key_limit", core->key_bounds.limit);
  if (bound == BOTTLENECK_KEY_RATE && core->key_bounds.rate.interval_ns != 0)
    set_number(L, "key_rate", WEIR_SECOND / core->key_bounds.rate.interval_ns);
  if (bound == BOTTLENECK_QUOTA) set_awaited_quota(L, self);
  if (bound == BOTTLENECK_MEMORY && core->max_bytes != WEIR_UNBOUNDED)
    set_count(L, "max_bytes", core->max_bytes);
  if (bound != BOTTLENECK_QUOTA && bound != BOTTLENECK_RETRY_AFTER) return;
  int64_t now_ns = weir_clock_now(&core->loop->clock);
  int64_t due_ns =
      bound == BOTTLENECK_QUOTA ? core->timer.node.rank.major : core->gate.held_until_ns;
  if (bound == BOTTLENECK_RETRY_AFTER && due_ns <= now_ns) due_ns = core->lanes.held_until_ns;
  if (due_ns != WEIR_NEVER)
    set_seconds(L, "opens_in", (double)weir_time_latest(due_ns - now_ns, 0));
}

/* Whether the caller wants more than weir.snapshot shows. That is argument 2 of `build`. */
static bool wants_details(lua_State *L) { return lua_toboolean(L, 2); }

static void add_queue(lua_State *L, const queue *self) {
  const weir_queue *core = &self->core;
  lua_createtable(L, 0, 16);
  set_count(L, "id", self->id);
  set_text(L, "name", self->name);
  set_count(L, "waiting", weir_queue_waiting(core));
  set_count(L, "running", core->running);
  set_count(L, "bytes", core->bytes);
  set_outcomes(L, core->settled, core->retried);
  set_flag(L, "paused", core->paused);
  if (core->bounds.limit != WEIR_UNBOUNDED) set_count(L, "limit", core->bounds.limit);
  if (core->bounds.rate.interval_ns != 0)
    set_number(L, "rate", WEIR_SECOND / core->bounds.rate.interval_ns);
  if (core->unfinished > 0) {
    set_text(L, "held_by", BOTTLENECK_NAMES[bottleneck_kind(bottleneck_of(core))]);
    set_total(L, self);
  }
  if (wants_details(L)) set_queue_details(L, self);
  append(L);
}

/* Pushes the latest queue of a meter, or nil. */
static queue *push_latest(lua_State *L, int position) {
  shared_push(L, LATEST_QUEUES);
  lua_rawgeti(L, -1, position + 1);
  lua_remove(L, -2);
  return lua_touserdata(L, -1);
}

static int count_meters(const runtime *rt) {
  return report_floor_of(rt)->watch.meters ? report_floor_of(rt)->watch.meters->count : 0;
}

static void set_queues(lua_State *L, runtime *rt) {
  lua_newtable(L);
  weir_list_each (link, &rt->loop.queues) {
    if (lua_rawlen(L, -1) == MAX_QUEUES) break;
    if (queue_of(queue_at(link))) add_queue(L, queue_of(queue_at(link)));
  }
  for (int i = 0; i < count_meters(rt) && lua_rawlen(L, -1) < MAX_QUEUES; i++) {
    const queue *latest = push_latest(L, i);
    lua_insert(L, -2);
    const weir_queue *core = latest ? &latest->core : NULL;
    if (core && core->unfinished == 0 && core->submitted > 0 && !core->closed) add_queue(L, latest);
    lua_remove(L, -2);
  }
  lua_setfield(L, -2, "queues");
}

static void add_tasks(lua_State *L, weir_loop *loop, bool running, lua_Unsigned max) {
  int passed = 0;
  weir_list_each (link, &loop->queues) {
    int64_t left = running ? queue_at(link)->running : weir_queue_waiting(queue_at(link));
    weir_list_each (member, &queue_at(link)->tasks) {
      if (lua_rawlen(L, -1) >= max) return;
      weir_task *each = weir_container_of(member, weir_task, link);
      if (left == 0 || (each->running != running && ++passed > MAX_TASKS_PASSED)) break;
      if (each->running != running) continue;
      left--;
      if (each->unwatched) continue;
      task_list_push_view(L, each);
      append(L);
    }
  }
}

static void set_histogram(lua_State *L, const char *name, const histogram *durations) {
  lua_createtable(L, 0, 8);
  set_count(L, "count", durations->count);
  set_seconds(L, "sum", durations->sum_ns);
  set_seconds(L, "p50", histogram_quantile_ns(durations, 0.5));
  set_seconds(L, "p90", histogram_quantile_ns(durations, 0.9));
  set_seconds(L, "p99", histogram_quantile_ns(durations, 0.99));
  set_seconds(L, "max", (double)durations->max_ns);
  lua_newtable(L);
  int64_t so_far = 0;
  for (int bucket = 0; bucket <= LAST_SHOWN_BUCKET; bucket++) {
    so_far += durations->buckets[bucket].count;
    if (!is_shown(bucket)) continue;
    lua_pushinteger(L, so_far);
    append(L);
  }
  lua_setfield(L, -2, "buckets");
  lua_setfield(L, -2, name);
}

static void set_bucket_bounds(lua_State *L) {
  lua_newtable(L);
  for (int bucket = 0; bucket <= LAST_SHOWN_BUCKET; bucket++) {
    if (!is_shown(bucket)) continue;
    lua_pushnumber(L, (double)histogram_bound_ns(bucket) / WEIR_SECOND);
    append(L);
  }
  lua_setfield(L, -2, "bucket_bounds");
}

static void set_held(lua_State *L, const meter *totals) {
  int64_t held_ns[BOTTLENECK_COUNT] = {0};
  lua_createtable(L, 0, BOTTLENECK_COUNT);
  for (bottleneck each = BOTTLENECK_LIMIT; each < BOTTLENECK_COUNT; each++) {
    bottleneck shown = wants_details(L) ? each : bottleneck_kind(each);
    held_ns[shown] += totals->held_ns[each];
    set_seconds(L, BOTTLENECK_NAMES[shown], (double)held_ns[shown]);
  }
  lua_setfield(L, -2, "held");
}

typedef struct load {
  int64_t waiting, running, bytes;
} load;

static void add_total(lua_State *L, const meter *totals, load present) {
  lua_createtable(L, 0, 16);
  set_text(L, "name", totals->name);
  set_count(L, "waiting", present.waiting);
  set_count(L, "running", present.running);
  set_count(L, "bytes", present.bytes);
  set_outcomes(L, totals->ended, totals->retried);
  set_count(L, "reused", totals->reused);
  set_histogram(L, "wait", &totals->wait);
  set_histogram(L, "run", &totals->run);
  if (wants_details(L)) set_count(L, "skipped", totals->skipped);
  set_held(L, totals);
  append(L);
}

static void set_totals(lua_State *L, runtime *rt, int64_t now_ns) {
  report_floor *state = report_floor_of(rt);
  load loads[MAX_METERS] = {0};
  weir_list_each (link, &rt->loop.queues) {
    weir_queue *core = queue_at(link);
    metering *own = queue_of(core) ? &queue_of(core)->metering : &state->watch.spawned;
    if (!own->meter) continue;
    metering_change(own, (bottleneck)own->held_by, now_ns);
    load *sum = &loads[(meter *)own->meter - state->watch.meters->list];
    *sum = (load){sum->waiting + weir_queue_waiting(core), sum->running + core->running,
                  sum->bytes + core->bytes};
  }
  lua_newtable(L);
  for (int i = 0; i < count_meters(rt); i++) add_total(L, &state->watch.meters->list[i], loads[i]);
  lua_setfield(L, -2, "totals");
}

static int build(lua_State *L) {
  runtime *rt = runtime_of(L);
  lua_Unsigned max_tasks = (lua_Unsigned)lua_tointeger(L, 1);
  int64_t now_ns = weir_clock_now(&rt->loop.clock);
  lua_createtable(L, 0, 16);
  set_seconds(L, "now", (double)now_ns);
  set_number(L, "time", weir_clock_unix_time(&rt->loop.clock));
  set_flag(L, "stopping", rt->loop.draining);
  set_queues(L, rt);
  lua_newtable(L);
  add_tasks(L, &rt->loop, true, max_tasks);
  add_tasks(L, &rt->loop, false, max_tasks);
  lua_setfield(L, -2, "tasks");
  if (!rt->loop.watched) return 1;
  set_totals(L, rt, now_ns);
  set_bucket_bounds(L);
  set_histogram(L, "lag", &report_floor_of(rt)->watch.lag);
  lua_getfield(L, -1, "lag");
  set_seconds(L, "last", (double)report_floor_of(rt)->watch.lag_ns);
  lua_pop(L, 1);
  return 1;
}

/* With the collector stopped, no finalizer can change the lists that are being walked. */
static int call_without_collector(lua_State *L, lua_CFunction walk, int arguments, int results) {
  bool was_collecting = lua_gc(L, LUA_GCISRUNNING) == 1;
  lua_settop(L, arguments);
  lua_pushcfunction(L, walk);
  lua_insert(L, 1);
  if (was_collecting) lua_gc(L, LUA_GCSTOP);
  int status = lua_pcall(L, arguments, results, 0);
  if (was_collecting) lua_gc(L, LUA_GCRESTART);
  return status == LUA_OK ? results : lua_error(L);
}

int snapshot_take(lua_State *L) { return call_without_collector(L, build, 2, 1); }

int snapshot_list_tasks(lua_State *L) { return call_without_collector(L, task_list_build, 3, 2); }

int snapshot_find_queue(lua_State *L) {
  runtime *rt = runtime_of(L);
  lua_Integer id = luaL_checkinteger(L, 1);
  weir_list_each (link, &rt->loop.queues) {
    const queue *busy = queue_of(queue_at(link));
    if (!busy || busy->id != id) continue;
    anchor_push(&rt->anchors, L, busy->anchor);
    return 1;
  }
  for (int i = 0; i < count_meters(rt); i++, lua_pop(L, 1)) {
    const queue *latest = push_latest(L, i);
    if (latest && latest->id == id) return 1;
  }
  return 0;
}

int snapshot_find_task(lua_State *L) {
  runtime *rt = runtime_of(L);
  lua_Integer id = luaL_checkinteger(L, 1);
  weir_list_each (link, &rt->loop.queues) {
    weir_list_each (member, &queue_at(link)->tasks) {
      weir_task *each = weir_container_of(member, weir_task, link);
      if (each->id > id) break;
      if (each->id < id) continue;
      task_push_handle(L, each);
      return 1;
    }
  }
  return 0;
}
