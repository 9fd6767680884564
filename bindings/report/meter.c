#include "meter.h"

#include <stdio.h>
#include <string.h>

const char *const BOTTLENECK_NAMES[BOTTLENECK_COUNT] = {
    NULL,          "limit",  "key_limit", "rate",  "key_rate", "quota",
    "retry_after", "memory", "producer",  "pause", "other"};

bottleneck bottleneck_kind(bottleneck exact) {
  switch (exact) {
    case BOTTLENECK_KEY_LIMIT: return BOTTLENECK_LIMIT;
    case BOTTLENECK_KEY_RATE:
    case BOTTLENECK_QUOTA:
    case BOTTLENECK_RETRY_AFTER: return BOTTLENECK_RATE;
    default: return exact;
  }
}

meter *meter_named(meters *all, const char *name) {
  for (meter *each = all->list; each < all->list + all->count; each++) {
    if (strcmp(each->name, name) == 0) return each;
  }
  meter *last = &all->list[MAX_METERS - 1];
  if (all->count == MAX_METERS) return last;
  meter *added = &all->list[all->count++];
  snprintf(added->name, sizeof added->name, "%s", added == last ? "(other)" : name);
  return added;
}

static bottleneck bottleneck_in_time(const weir_queue *core) {
  if (core->awaited_quota) return BOTTLENECK_QUOTA;
  bool is_held = core->gate.held_until_ns >= core->timer.node.rank.major;
  return is_held ? BOTTLENECK_RETRY_AFTER : BOTTLENECK_RATE;
}

/* What blocks the most keys. */
static bottleneck bottleneck_of_keys(const weir_lanes *lanes) {
  static const bottleneck BY_REASON[WEIR_LANE_BLOCK_REASONS] = {
      BOTTLENECK_OTHER, BOTTLENECK_KEY_LIMIT, BOTTLENECK_KEY_RATE, BOTTLENECK_RETRY_AFTER};
  int commonest = WEIR_LANE_UNBLOCKED;
  for (int reason = WEIR_LANE_BLOCK_REASONS - 1; reason > WEIR_LANE_UNBLOCKED; reason--) {
    if (lanes->blocked[reason] > lanes->blocked[commonest]) commonest = reason;
  }
  return BY_REASON[commonest];
}

bottleneck bottleneck_of(const weir_queue *core) {
  int64_t waiting = weir_queue_waiting(core);
  if (core->paused) return BOTTLENECK_PAUSE;
  if (!weir_gate_fits(&core->gate, &core->bounds, 1)) return BOTTLENECK_LIMIT;
  if (weir_timer_running(&core->timer)) return bottleneck_in_time(core);
  if (!weir_list_empty(&core->producers) && waiting < core->capacity) return BOTTLENECK_MEMORY;
  if (waiting == 0) return BOTTLENECK_PRODUCER;
  if (!weir_heap_empty(&core->line) || !weir_heap_empty(&core->open_lanes)) {
    /* Either its turn is still to come, or the first in line needs more slots than are free. */
    return weir_list_linked(&core->entry.link) || core == core->loop->turn ? BOTTLENECK_NONE
                                                                           : BOTTLENECK_LIMIT;
  }
  if (core->gate.held_until_ns > 0 && core->gate.held_until_ns > weir_clock_now(&core->loop->clock))
    return BOTTLENECK_RETRY_AFTER; /* only the task that was told to pause is waiting */
  return bottleneck_of_keys(&core->lanes);
}
