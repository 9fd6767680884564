#include "lane.h"

#include <assert.h>
#include <string.h>

#include "admission.h"
#include "loop.h"

enum { MIN_BUCKETS = 8 };

/* FNV-1a, then mixed. Keys come from outside, so the seed is an address that varies by run. A key
 * of one word, such as a number, is taken whole. */
static uint64_t hash_key(const weir_queue *queue, weir_key key) {
  uint64_t hash = (uintptr_t)queue;
  const unsigned char *bytes = key.bytes;
  uint64_t word;
  if (key.length == sizeof word) {
    memcpy(&word, bytes, sizeof word);
    hash = (hash ^ word) * UINT64_C(0xbf58476d1ce4e5b9);
  } else {
    for (size_t i = 0; i < key.length; i++) hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
  }
  hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ hash >> 32;
}

static weir_lane **bucket_of(const weir_lanes *lanes, uint64_t hash) {
  return &lanes->buckets[hash & (lanes->capacity - 1)];
}

static void chain(weir_lanes *lanes, weir_lane *lane) {
  weir_lane **bucket = bucket_of(lanes, lane->hash);
  lane->next_in_bucket = *bucket;
  *bucket = lane;
}

/* Without memory the table keeps its size, and is only slower. */
static void rehash(weir_queue *queue, size_t capacity) {
  weir_budget *budget = &queue->loop->budget;
  weir_lanes old = queue->lanes;
  weir_lane **buckets = weir_budget_alloc(budget, capacity * sizeof(weir_lane *));
  if (!buckets) return;
  memset(buckets, 0, capacity * sizeof(weir_lane *));
  queue->lanes.buckets = buckets;
  queue->lanes.capacity = capacity;
  for (size_t i = 0; i < old.capacity; i++) {
    for (weir_lane *lane; (lane = old.buckets[i]);) {
      old.buckets[i] = lane->next_in_bucket;
      chain(&queue->lanes, lane);
    }
  }
  weir_budget_free(budget, old.buckets, old.capacity * sizeof(weir_lane *));
}

static weir_lane *find(const weir_lanes *lanes, uint64_t hash, weir_key key) {
  for (weir_lane *lane = *bucket_of(lanes, hash); lane; lane = lane->next_in_bucket) {
    if (lane->hash == hash && lane->key_type == key.type && lane->key_length == key.length &&
        memcmp(lane->key, key.bytes, key.length) == 0) {
      return lane;
    }
  }
  return NULL;
}

static weir_lane *create(weir_queue *queue, uint64_t hash, weir_key key) {
  weir_lane *lane = weir_budget_alloc(&queue->loop->budget, sizeof *lane + key.length);
  if (!lane) return NULL;
  *lane = (weir_lane){.queue = queue, .hash = hash, .key_type = key.type, .key_length = key.length};
  memcpy(lane->key, key.bytes, key.length);
  weir_list_init(&lane->producers);
  chain(&queue->lanes, lane);
  queue->lanes.count++;
  return lane;
}

static void destroy(weir_lane *lane) {
  assert(lane->users == 0);
  weir_lanes *lanes = &lane->queue->lanes;
  weir_loop *loop = lane->queue->loop;
  weir_lane **place = bucket_of(lanes, lane->hash);
  while (*place != lane) place = &(*place)->next_in_bucket;
  *place = lane->next_in_bucket;
  lanes->count--;
  weir_timer_stop(&loop->clock, &lane->timer);
  weir_budget_free(&loop->budget, lane, sizeof *lane + lane->key_length);
}

static void retire(weir_lane *lane) {
  weir_queue *queue = lane->queue;
  destroy(lane);
  size_t capacity = queue->lanes.capacity;
  if (capacity > MIN_BUCKETS && queue->lanes.count < capacity / 8) rehash(queue, capacity / 2);
}

static void on_idle(weir_timer *timer) { retire(weir_container_of(timer, weir_lane, timer)); }

WEIR_OUT_OF_LINE weir_lane *weir_lane_acquire(weir_queue *queue, weir_key key) {
  weir_lanes *lanes = &queue->lanes;
  if (lanes->count >= lanes->capacity) {
    rehash(queue, lanes->capacity ? 2 * lanes->capacity : MIN_BUCKETS);
    if (!lanes->buckets) return NULL;
  }
  uint64_t hash = hash_key(queue, key);
  weir_lane *lane = find(lanes, hash, key);
  if (!lane) lane = create(queue, hash, key);
  if (lane && lane->users++ == 0) weir_timer_stop(&queue->loop->clock, &lane->timer);
  return lane;
}

static void forget_block(weir_lane *lane) {
  if (lane->blocked_by) lane->queue->lanes.blocked[lane->blocked_by]--;
  lane->blocked_by = WEIR_LANE_UNBLOCKED;
}

WEIR_OUT_OF_LINE void weir_lane_release(weir_lane *lane) {
  if (--lane->users > 0) return;
  forget_block(lane);
  weir_clock *clock = &lane->queue->loop->clock;
  int64_t idle_ns = weir_gate_idle_at(&lane->gate);
  if (idle_ns > 0 && idle_ns > weir_clock_now(clock)) {
    weir_timer_start_background(clock, &lane->timer, idle_ns, on_idle);
  } else {
    retire(lane);
  }
}

static void hide(weir_lane *lane) {
  forget_block(lane);
  if (weir_node_linked(&lane->node)) {
    weir_heap_remove(&lane->queue->open_lanes, &lane->node);
    lane->queue->lanes.open--;
  }
  weir_timer_stop(&lane->queue->loop->clock, &lane->timer);
}

WEIR_OUT_OF_LINE void weir_lane_refresh(weir_lane *lane) {
  hide(lane);
  const weir_node *first = weir_heap_first(&lane->line);
  if (first) {
    weir_heap_insert(&lane->queue->open_lanes, &lane->node, first->rank);
    lane->queue->lanes.open++;
  } else if (weir_list_empty(&lane->producers)) {
    return;
  } else if (!weir_list_linked(&lane->awaited)) {
    weir_list_append(&lane->queue->awaited_lanes, &lane->awaited);
  }
  weir_queue_schedule(lane->queue);
}

static void on_unblocked(weir_timer *timer) {
  weir_lane_refresh(weir_container_of(timer, weir_lane, timer));
}

void weir_lane_block(weir_lane *lane, int64_t due_ns) {
  weir_lanes *lanes = &lane->queue->lanes;
  hide(lane);
  lane->blocked_by = due_ns == WEIR_NEVER ? WEIR_LANE_AT_LIMIT : WEIR_LANE_AT_RATE;
  if (due_ns == lane->gate.held_until_ns) {
    lane->blocked_by = WEIR_LANE_HELD_OFF;
    lanes->held_until_ns = due_ns;
  }
  lanes->blocked[lane->blocked_by]++;
  if (due_ns == WEIR_NEVER) return;
  weir_timer_start(&lane->queue->loop->clock, &lane->timer, due_ns, on_unblocked);
}

void weir_lanes_refresh(weir_queue *queue) {
  for (size_t i = 0; i < queue->lanes.capacity; i++) {
    for (weir_lane *lane = queue->lanes.buckets[i]; lane; lane = lane->next_in_bucket) {
      if (lane->users > 0) weir_lane_refresh(lane);
    }
  }
}

void weir_lanes_end_holds(weir_queue *queue) {
  for (size_t i = 0; i < queue->lanes.capacity; i++) {
    for (weir_lane *lane = queue->lanes.buckets[i]; lane; lane = lane->next_in_bucket) {
      lane->gate.held_until_ns = 0;
    }
  }
  weir_lanes_refresh(queue);
}

void weir_lanes_free(weir_queue *queue) {
  weir_lanes *lanes = &queue->lanes;
  for (size_t i = 0; i < lanes->capacity; i++) {
    for (weir_lane *lane = lanes->buckets[i], *next; lane; lane = next) {
      next = lane->next_in_bucket;
      destroy(lane);
    }
  }
  weir_budget_free(&queue->loop->budget, lanes->buckets, lanes->capacity * sizeof(weir_lane *));
  *lanes = (weir_lanes){0};
}
