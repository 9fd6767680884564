#include "deadlock.h"

#include "group.h"
#include "lend.h"
#include "loop.h"

/* A search that goes deeper gives up, to spare the C stack. */
enum { MAX_DEPTH = 400 };

/* A cycle can also close with no new wait, as when a limit is lowered or a task's needs are met.
 * So each check looks again at this many of the blocked fibers that hold slots, in rotation. */
enum { RECHECKS = 32 };

/* A depth-first search for anything that can go on. What it has visited counts as stuck. */
typedef struct search {
  uint64_t visited; /* the mark of this search */
  uint64_t live;    /* the mark of what an earlier search of this check has found not stuck */
  int depth;
  weir_fiber *victim;
} search;

static bool fiber_is_stuck(search *self, weir_fiber *fiber);

static weir_fiber *holder_at(weir_list *link) {
  return weir_container_of(link, weir_fiber, holding);
}

/* Whether a queue has yet to act on a change. */
static bool is_scheduled(const weir_queue *queue) {
  return weir_list_linked(&queue->entry.link) || queue->loop->turn == queue;
}

static bool holders_are_stuck(search *self, weir_queue *queue) {
  if (queue->holders_mark == self->visited) return true;
  queue->holders_mark = self->visited;
  int64_t stuck = 0;
  weir_list_each (link, &queue->blocked_holders) {
    if (!holder_at(link)->task->running) continue;
    if (!fiber_is_stuck(self, holder_at(link))) return false;
    stuck++;
  }
  return stuck == queue->running;
}

static bool holds_key(const weir_task *task, const weir_lane *lane) {
  return task->running && weir_task_lane(task) == lane;
}

static bool key_holders_are_blocked(const weir_lane *lane) {
  int64_t slots = 0;
  weir_list_each (link, &lane->queue->blocked_holders) {
    if (holds_key(holder_at(link)->task, lane)) slots += weir_task_slots(holder_at(link)->task);
  }
  return slots == lane->gate.taken;
}

static bool key_holders_are_stuck(search *self, weir_lane *lane) {
  lane->holders_mark = self->visited;
  weir_list_each (link, &lane->queue->blocked_holders) {
    if (holds_key(holder_at(link)->task, lane) && !fiber_is_stuck(self, holder_at(link))) {
      return false;
    }
  }
  return true;
}

static bool fits(const weir_gate *gate, const weir_bounds *bounds, weir_node *node) {
  return !node || weir_gate_fits(gate, bounds, weir_task_slots(weir_task_of(node)));
}

/* A task that would fit cannot overtake the first in line. */
static bool lacks_key_slots(const weir_lane *lane, weir_task *task) {
  const weir_bounds *bounds = &lane->queue->key_bounds;
  if (task->place == WEIR_RETURNING) return false;
  if (task->place == WEIR_RETURNING_TO_KEY || !fits(&lane->gate, bounds, &task->node)) return true;
  return task->place == WEIR_IN_LINE && (!weir_heap_empty(&lane->returning) ||
                                         !fits(&lane->gate, bounds, weir_heap_first(&lane->line)));
}

static bool lacks_slots(const weir_queue *queue, weir_task *task) {
  if (!fits(&queue->gate, &queue->bounds, &task->node)) return true;
  if (is_scheduled(queue) || task->place == WEIR_NOWHERE) return false;
  if (!weir_heap_empty(&queue->returning)) return true;
  weir_node *first = weir_heap_first(&queue->line);
  weir_node *lane = weir_heap_first(&queue->open_lanes);
  if (lane)
    first =
        weir_node_least(first, weir_heap_first(&weir_container_of(lane, weir_lane, node)->line));
  return first && !weir_rank_before(task->node.rank, first->rank) &&
         !fits(&queue->gate, &queue->bounds, first);
}

/* For a task that needs slots, now or after a pause, to start or to go on. */
static bool admission_is_stuck(search *self, weir_task *task) {
  if (task->running || task->place == WEIR_FAILING_UNSTARTED ||
      (task->options && task->options->replay)) {
    return false;
  }
  weir_lane *lane = weir_task_lane(task);
  if (lane && lacks_key_slots(lane, task)) {
    if (lane->holders_mark == self->visited) return true;
    if (key_holders_are_blocked(lane)) return key_holders_are_stuck(self, lane);
  }
  return lacks_slots(task->queue, task) && holders_are_stuck(self, task->queue);
}

/* NULL unless there is just one: the failure of any other would end the task. */
static weir_task *only_unmet_need(const weir_task_options *options) {
  for (size_t i = 0; options->unmet_needs == 1 && i < options->need_count; i++) {
    if (weir_list_linked(&options->needs[i].entry.link)) return options->needs[i].needed;
  }
  return NULL;
}

static bool task_is_stuck(search *self, weir_task *task) {
  for (int steps = 0; !task->fiber && task->options && task->options->unmet_needs > 0; steps++) {
    task = steps < MAX_DEPTH ? only_unmet_need(task->options) : NULL;
    if (!task) return false;
  }
  return task->fiber ? fiber_is_stuck(self, task->fiber) : admission_is_stuck(self, task);
}

/* Whether it pushes the other members of a paced group. */
static bool is_feeder(const weir_task *task) {
  const weir_group *group = weir_task_group(task);
  return group && group->pace.on && task->queue != group->queue;
}

static bool awaits_reader(const weir_task *task) {
  return is_feeder(task) && task->fiber && task->fiber->wait.kind == WEIR_WAIT_BACKGROUND;
}

static bool members_are_stuck(search *self, weir_list *members) {
  weir_list_each (link, members) {
    weir_task *member = weir_container_of(link, weir_task_options, member)->task;
    if (!awaits_reader(member) && !task_is_stuck(self, member)) return false;
  }
  return true;
}

/* For those that wait for room in the queue, or for all of it. */
static bool tasks_are_stuck(search *self, weir_queue *queue) {
  if (queue->tasks_mark == self->visited) return true;
  queue->tasks_mark = self->visited;
  if (is_scheduled(queue)) return false;
  weir_list_each (link, &queue->tasks) {
    weir_task *task = weir_container_of(link, weir_task, link);
    if (task->place != WEIR_WITHHELD && !task_is_stuck(self, task)) return false;
  }
  return true;
}

/* Room may also come from another producer's answer, from freed memory, or from a key's rate. */
static bool room_is_stuck(search *self, weir_queue *queue, const weir_task *entrant) {
  const weir_lane *lane = entrant ? weir_task_lane(entrant) : NULL;
  if (queue->invited || weir_budget_tight(&queue->loop->budget)) return false;
  return !(lane && weir_timer_running(&lane->timer)) && tasks_are_stuck(self, queue);
}

static bool wait_is_stuck(search *self, const weir_wait *wait) {
  if (wait->kind == WEIR_WAIT_TASK) return task_is_stuck(self, wait->subject);
  if (wait->kind == WEIR_WAIT_GROUP) {
    weir_group *group = wait->subject;
    return members_are_stuck(self, &group->promoted) &&
           members_are_stuck(self, &group->unpromoted) &&
           members_are_stuck(self, &group->descendants);
  }
  if (wait->task && wait->task->queue) return admission_is_stuck(self, wait->task);
  return room_is_stuck(self, wait->subject, wait->task);
}

/* A feeder is never the victim: its error would reach the reader only after results that can
 * never come. */
static bool can_be_victim(const weir_fiber *fiber) {
  return !fiber->wait.joining && !is_feeder(fiber->task);
}

/* The first fiber to be found stuck leads only to fibers on the path to it, so it is in a cycle. */
static bool fiber_is_stuck(search *self, weir_fiber *fiber) {
  if (!weir_wait_blocks(fiber->wait.kind) || fiber->mark == self->live) return false;
  if (fiber->mark == self->visited) return true;
  if (self->depth == MAX_DEPTH) return false;
  fiber->mark = self->visited;
  self->depth++;
  bool stuck = wait_is_stuck(self, &fiber->wait);
  self->depth--;
  if (!stuck) fiber->mark = self->live;
  if (stuck && !self->victim && can_be_victim(fiber)) self->victim = fiber;
  return stuck;
}

static void examine(weir_fiber *fiber, uint64_t live) {
  search self = {.visited = ++fiber->loop->last_mark, .live = live};
  if (!fiber_is_stuck(&self, fiber) || !self.victim) return;
  self.victim->wait.deadlocked = self.victim->wait.in_cycle = true;
  weir_fiber_interrupt(self.victim);
}

static bool holds_slots(const weir_task *task) {
  return task->running && task->queue != &task->queue->loop->spawned;
}

/* Fibers join these lists only here, so that a wait which is over before a check costs little. */
static void note_holder(weir_task *task) {
  weir_fiber *fiber = task->fiber;
  if (!holds_slots(task) || !weir_wait_blocks(fiber->wait.kind)) return;
  if (!weir_list_linked(&fiber->holding)) {
    weir_list_append(&task->queue->blocked_holders, &fiber->holding);
  }
  if (!weir_list_linked(&fiber->blocked)) weir_list_append(&fiber->loop->rechecks, &fiber->blocked);
}

/* A fiber that nothing waits for is in no cycle. */
static bool may_be_awaited(const weir_task *task) {
  return task->queue != &task->queue->loop->spawned || !weir_list_empty(&task->watchers) ||
         weir_task_group(task);
}

static weir_fiber *blocked_at(weir_list *link) {
  return weir_container_of(link, weir_fiber, blocked);
}

void weir_deadlock_check(weir_loop *loop) {
  uint64_t live = ++loop->last_mark;
  weir_list_each (link, &loop->newly_blocked) {
    note_holder(blocked_at(link)->task);
    /* It may have got its slots back, in the middle of a wait, for this member's sake. */
    note_holder(weir_task_owner(blocked_at(link)->task));
  }
  for (weir_list *link; (link = weir_list_shift(&loop->newly_blocked));) {
    weir_fiber *fiber = blocked_at(link);
    note_holder(fiber->task);
    if (may_be_awaited(fiber->task)) examine(fiber, live);
  }
  const weir_list *first = NULL;
  for (int i = 0; i < RECHECKS && !weir_list_empty(&loop->rechecks); i++) {
    weir_list *link = loop->rechecks.next;
    if (link == first) break;
    if (!first) first = link;
    weir_list_move(&loop->rechecks, link);
    examine(blocked_at(link), live);
  }
}
