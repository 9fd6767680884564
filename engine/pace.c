#include "pace.h"

#include "admission.h"
#include "loop.h"

/* Results that wait for their turn count against `max_bytes`. */
static bool has_too_much_unread(const weir_group *group) {
  return group->pace.unread_bytes >= group->queue->max_bytes ||
         weir_budget_tight(&group->loop->budget);
}

static bool is_open(const weir_group *group) {
  if (group->pace.credits > 0) return true;
  if (weir_list_empty(&group->waiters)) return false;
  return group->pace.begun == 0 || !has_too_much_unread(group);
}

static void reopen(weir_group *group) {
  weir_pace *pace = &group->pace;
  if (weir_heap_empty(&pace->withheld) || weir_list_linked(&pace->link)) return;
  weir_list_append(&group->queue->open_groups, &pace->link);
  weir_queue_schedule(group->queue);
}

void weir_pace_begin(weir_group *group) {
  group->pace.on = true;
  group->queue->paced_groups++;
  group->pace.credits = group->queue->bounds.limit;
}

void weir_pace_read(weir_group *group) {
  int64_t limit = group->queue->bounds.limit;
  group->pace.credits = group->pace.credits < limit ? group->pace.credits + 1 : limit;
  reopen(group);
}

void weir_pace_wait(weir_group *group) {
  group->pace.credits = has_too_much_unread(group) ? 0 : group->queue->bounds.limit;
  reopen(group);
}

bool weir_pace_is_full(const weir_group *group) {
  const weir_queue *queue = group->queue;
  if (weir_heap_empty(&group->pace.withheld)) return false;
  return group->pace.withheld_bytes >= queue->max_bytes - queue->bytes ||
         weir_budget_tight(&group->loop->budget);
}

/* A retry has a fiber already, and does not count as a new start. */
static bool is_paced(const weir_task *task) {
  const weir_group *group = weir_task_group(task);
  return group && group->pace.on && !task->fiber;
}

bool weir_pace_allows(const weir_task *task) {
  return !is_paced(task) || is_open(task->options->group);
}

bool weir_pace_reader_is_due(const weir_task *task) {
  const weir_group *group = task->options->group;
  return group->pace.woken_in_turn == group->loop->turns;
}

void weir_pace_start(weir_task *task) {
  if (!is_paced(task)) return;
  weir_group *group = task->options->group;
  task->options->paced_start = true;
  group->pace.begun++;
  if (weir_list_empty(&group->waiters)) group->pace.credits--;
}

void weir_pace_withhold(weir_task *task) {
  weir_pace *pace = &task->options->group->pace;
  weir_queue *queue = task->queue;
  task->place = WEIR_WITHHELD;
  weir_heap_insert(&pace->withheld, &task->node, task->node.rank);
  pace->withheld_bytes += task->bytes;
  queue->bytes -= task->bytes;
  queue->withheld++;
  weir_queue_offer_room(queue);
}

void weir_pace_release(weir_task *task) {
  weir_pace *pace = &task->options->group->pace;
  task->place = WEIR_NOWHERE;
  weir_heap_remove(&pace->withheld, &task->node);
  if (weir_heap_empty(&pace->withheld)) weir_list_remove(&pace->link);
  pace->withheld_bytes -= task->bytes;
  task->queue->bytes += task->bytes;
  task->queue->withheld--;
}

weir_task *weir_pace_first(weir_queue *queue) {
  weir_node *first = NULL;
  for (weir_list *link = queue->open_groups.next, *next; link != &queue->open_groups; link = next) {
    next = link->next;
    weir_group *group = weir_container_of(link, weir_group, pace.link);
    if (is_open(group)) {
      first = weir_node_least(first, weir_heap_first(&group->pace.withheld));
    } else {
      weir_list_remove(link);
    }
  }
  return first ? weir_task_of(first) : NULL;
}
