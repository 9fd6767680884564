#include "meter.h"

#include <stdio.h>
#include <string.h>

const char *const BOTTLENECK_NAMES[BOTTLENECK_COUNT] = {NULL,       "limit", "rate", "memory",
                                                        "producer", "pause", "other"};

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

static bool has_keys(const weir_queue *core) { return core->lanes.count > 0; }

bottleneck bottleneck_of(const weir_queue *core) {
  int64_t waiting = weir_queue_waiting(core);
  if (core->paused) return BOTTLENECK_PAUSE;
  if (!weir_gate_fits(&core->gate, &core->bounds, 1)) return BOTTLENECK_LIMIT;
  if (weir_timer_running(&core->timer)) return BOTTLENECK_RATE;
  if (!weir_list_empty(&core->producers) && waiting < core->capacity) return BOTTLENECK_MEMORY;
  if (waiting == 0) return BOTTLENECK_PRODUCER;
  if (!weir_heap_empty(&core->line) || !weir_heap_empty(&core->open_lanes)) {
    /* Either its turn is still to come, or the first in line needs more slots than are free. */
    return weir_list_linked(&core->entry.link) || core == core->loop->turn ? BOTTLENECK_NONE
                                                                           : BOTTLENECK_LIMIT;
  }
  if (has_keys(core) && core->lanes.blocked_by_time) return BOTTLENECK_RATE;
  return has_keys(core) && core->key_bounds.limit != WEIR_UNBOUNDED ? BOTTLENECK_LIMIT
                                                                    : BOTTLENECK_OTHER;
}
