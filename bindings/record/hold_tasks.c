#include "hold_tasks.h"

#include "bindings/base/no_memory.h"
#include "engine/group.h"
#include "hold.h"

static void adopt(record *self, task_extras *extras) {
  extras->is_adopted = true;
  extras->adoption.record = self;
}

void hold_adopt(runtime *rt, task *pushed) {
  record *current = hold_current(rt);
  if (!current || pushed->core.is_service || pushed->core.unwatched) return;
  current->active++;
  adopt(current, task_extras_of(pushed));
}

/* Returns the id of the tally, or 0. */
static int64_t count_failure(runtime *rt, record *self, int64_t queue_id) {
  tally *found = NULL;
  for (tally *each = self->tallies; each < self->tallies + MAX_TALLIES; each++) {
    if (each->count > 0 ? each->queue_id == queue_id : !found) found = each;
  }
  if (!found) {
    record_invalidate(self);
    return 0;
  }
  if (found->count++ == 0) *found = (tally){++record_floor_of(rt)->last_id, queue_id, 1};
  return found->id;
}

/* A group gives the outcome of each member to the code that opened it. Only the reader of a stream
 * may pass over a failure. */
void hold_release(runtime *rt, task *finished, int64_t queue_id) {
  task_extras *extras = task_extras_of(finished);
  record *self = extras->adoption.record;
  bool has_failed = finished->core.outcome != WEIR_SUCCEEDED || extras->gave_error;
  const weir_group *group = extras->options.group;
  bool is_given = group && !(group->pace.on && finished->core.outcome == WEIR_FAILED);
  extras->is_adopted = false;
  extras->adoption.tally_id = 0;
  if (finished->core.outcome == WEIR_CANCELLED && finished->core.reason == WEIR_REASON_DRAINED)
    record_invalidate(self);
  if (has_failed && finished->core.is_service) {
    for (client *each = self->clients; each; each = each->next) {
      if (each->is_unseen) record_invalidate(each->relying);
    }
  } else if (has_failed && !extras->is_acknowledged && !is_given) {
    extras->adoption.tally_id = count_failure(rt, self, queue_id);
  }
  record_deactivate(rt, self);
}

/* Code that works for a record also works for those around it, as long as they are active. */
#define each_active(each, rt) \
  for (record * (each) = hold_current(rt); (each) && (each)->active > 0; (each) = (each)->outer)

void hold_acknowledge(runtime *rt, task *seen) {
  task_extras *extras = task_extras_of(seen);
  if (!extras || (!extras->is_adopted && !extras->adoption.tally_id)) return;
  each_active(each, rt) {
    if (extras->is_adopted) {
      extras->is_acknowledged |= extras->adoption.record == each;
      continue;
    }
    for (tally *counted = each->tallies; counted < each->tallies + MAX_TALLIES; counted++) {
      if (counted->count == 0 || counted->id != extras->adoption.tally_id) continue;
      counted->count--;
      extras->adoption.tally_id = 0;
    }
  }
}

void hold_acknowledge_failures(runtime *rt, int64_t queue_id) {
  each_active(each, rt) {
    for (int i = 0; i < MAX_TALLIES; i++) {
      if (each->tallies[i].queue_id == queue_id) each->tallies[i].count = 0;
    }
  }
}

void hold_acknowledge_unfinished(runtime *rt, weir_queue *from) {
  if (!hold_current(rt)) return;
  weir_list_each (link, &from->tasks) {
    hold_acknowledge(rt, task_of(weir_container_of(link, weir_task, link)));
  }
}

int hold_rely_on(lua_State *L) {
  runtime *rt = runtime_of(L);
  record *current = hold_current(rt);
  if (!current) return 0;
  task *service = task_test(L, 1);
  task_extras *extras = task_extras_of(service);
  if (service->core.outcome) { /* a halt has cancelled it at once */
    record_invalidate(current);
    return 0;
  }
  if (!extras->is_adopted) {
    record *made = record_create(rt);
    if (!made) return memory_raise(L);
    made->depth = 1;
    adopt(made, extras);
  }
  record *self = extras->adoption.record;
  if (!self->clients || self->clients->relying != current) {
    client *added = weir_budget_alloc(&rt->loop.budget, sizeof *added);
    if (!added) return memory_raise(L);
    *added = (client){.next = self->clients, .relying = current};
    self->clients = added;
    current->waits++;
  }
  self->clients->is_unseen |= lua_toboolean(L, 2);
  return 0;
}
