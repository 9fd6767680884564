#include "meter.h"

#include <stdio.h>
#include <string.h>

const char *const HOLD_NAMES[HOLD_COUNT] = {NULL,       "limit", "rate", "memory",
                                            "producer", "pause", "other"};

meter *meter_named(meters *all, const char *name) {
  for (meter *each = all->list; each < all->list + all->count; each++) {
    if (strcmp(each->name, name) == 0) return each;
  }
  meter *last = &all->list[MOST_METERS - 1];
  if (all->count == MOST_METERS) return last;
  meter *added = &all->list[all->count++];
  snprintf(added->name, sizeof added->name, "%s", added == last ? "(other)" : name);
  return added;
}

static bool has_keys(const weir_queue *core) { return core->lanes.count > 0; }

hold hold_of(const weir_queue *core) {
  int64_t waiting = weir_queue_waiting(core);
  if (core->paused) return HOLD_PAUSE;
  if (!weir_gate_fits(&core->gate, &core->bounds, 1)) return HOLD_LIMIT;
  if (weir_timer_running(&core->timer)) return HOLD_RATE;
  if (!weir_list_empty(&core->producers) && waiting < core->capacity) return HOLD_MEMORY;
  if (waiting == 0) return HOLD_PRODUCER;
  if (!weir_heap_empty(&core->line) || !weir_heap_empty(&core->open_lanes)) {
    /* Either its turn is still to come, or the first in line needs more slots than are free. */
    return weir_list_linked(&core->entry.link) || core == core->loop->turn ? HOLD_NONE : HOLD_LIMIT;
  }
  if (has_keys(core) && core->lanes.blocked_by_time) return HOLD_RATE;
  return has_keys(core) && core->key_bounds.limit != WEIR_UNBOUNDED ? HOLD_LIMIT : HOLD_OTHER;
}
