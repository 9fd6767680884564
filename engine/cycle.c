#include "cycle.h"

#include "group.h"

/* A breadth-first search among those who wait for the first fiber. */
typedef struct search {
  weir_fiber *last;
  const weir_fiber *sought;
  bool found;
} search;

static void reach(search *self, weir_fiber *waiter, weir_fiber *awaited) {
  if (waiter->reached) return;
  waiter->reached = true;
  waiter->trail = awaited;
  waiter->next_reached = NULL;
  self->last = self->last->next_reached = waiter;
  if (waiter == self->sought) self->found = true;
}

static void reach_waiters(search *self, weir_fiber *fiber) {
  weir_list_each (link, &fiber->task->watchers) {
    if (weir_container_of(link, weir_entry, link)->kind == WEIR_ENTRY_FIBER) {
      reach(self, weir_fiber_of(link), fiber);
    }
  }
  const weir_group *group = weir_task_group(fiber->task);
  if (!group || group->policy != WEIR_GROUP_UNTIL_FAILURE || group->cancelled) return;
  weir_list_each (link, &group->waiters) reach(self, weir_fiber_of(link), fiber);
}

bool weir_closes_cycle(const weir_task *task, weir_fiber *fiber) {
  if (task->fiber == fiber) return true;
  weir_wait_kind kind = task->fiber ? task->fiber->wait.kind : WEIR_WAIT_NONE;
  if (kind != WEIR_WAIT_TASK && kind != WEIR_WAIT_GROUP) return false;
  search self = {.last = fiber, .sought = task->fiber};
  fiber->next_reached = NULL;
  for (weir_fiber *each = fiber; each && !self.found; each = each->next_reached) {
    reach_waiters(&self, each);
  }
  for (weir_fiber *each = fiber; each; each = each->next_reached) each->reached = false;
  return self.found;
}
