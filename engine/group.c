#include "group.h"

#include <assert.h>

#include "admission.h"
#include "lend.h"
#include "loop.h"
#include "pace.h"

static weir_task *member_of(weir_list *link) {
  return weir_container_of(link, weir_task_options, member)->task;
}

void weir_group_open(weir_group *group, weir_fiber *fiber, weir_queue *queue,
                     weir_group_policy policy) {
  *group = (weir_group){
      .entry.kind = WEIR_ENTRY_GROUP,
      .loop = fiber->loop,
      .opener = fiber,
      .scope = fiber->scope,
      .owner = weir_task_owner(fiber->task),
      .queue = queue,
      .policy = policy,
      .cancelled = fiber->scope->cancelled != NULL,
  };
  weir_list_init(&group->unpromoted);
  weir_list_init(&group->promoted);
  weir_list_init(&group->finished);
  weir_list_init(&group->descendants);
  weir_list_init(&group->waiters);
  weir_list_append(&fiber->groups, &group->link);
}

void weir_group_close(weir_group *group) {
  assert(!weir_group_busy(group) && weir_list_empty(&group->finished));
  weir_list_remove(&group->link);
  if (group->pace.on) group->queue->paced_groups--;
  group->cancelled = true;
}

bool weir_group_encloses(const weir_group *group, const weir_task *task) {
  if (task == group->opener->task) return false; /* the usual case needs no walk */
  for (const weir_group *outer; (outer = weir_task_group(task)); task = outer->opener->task) {
    if (outer == group) return true;
  }
  return false;
}

WEIR_OUT_OF_LINE void weir_group_cancel(weir_group *group) {
  if (group->cancelled) return;
  group->cancelled = true;
  weir_list_append(&group->loop->cascade, &group->entry.link);
  weir_loop_cascade(group->loop);
}

static void cancel_member(weir_list *link) {
  weir_task_cancel(member_of(link), WEIR_REASON_CANCELLED);
}

void weir_group_cancel_members(weir_group *group) {
  weir_list_visit(&group->promoted, cancel_member);
  weir_list_visit(&group->unpromoted, cancel_member);
  weir_list_visit(&group->descendants, cancel_member);
}

weir_task *weir_group_oldest_descendant(const weir_group *group) {
  return weir_list_empty(&group->descendants) ? NULL : member_of(group->descendants.next);
}

/* Cancels what cleanups have started and left behind, once nothing older remains. */
WEIR_OUT_OF_LINE static void cancel_late_tasks(weir_group *group) {
  if (!weir_list_empty(&group->unpromoted) || !weir_list_empty(&group->promoted)) return;
  const weir_task *oldest = weir_group_oldest_descendant(group);
  if (!oldest || oldest->reason || oldest->outcome || weir_list_linked(&group->entry.link)) return;
  weir_list_append(&group->loop->cascade, &group->entry.link);
}

weir_task *weir_group_take(weir_group *group) {
  weir_list *link = weir_list_shift(&group->finished);
  if (!link) return NULL;
  weir_task *task = member_of(link);
  task->options->group = NULL;
  return task;
}

WEIR_OUT_OF_LINE static void promote_members(weir_group *group) {
  for (weir_list *link; (link = weir_list_shift(&group->unpromoted));) {
    weir_list_append(&group->promoted, link);
    weir_task *task = member_of(link);
    if (task->queue == group->queue) weir_line_promote(task, &group->front);
  }
}

void weir_group_await(weir_group *group, weir_fiber *fiber) {
  assert(weir_group_busy(group));
  weir_fiber_park(fiber, WEIR_WAIT_GROUP, "the jobs that it started", &group->waiters);
  fiber->wait.subject = group;
  if (group->pace.on) weir_pace_wait(group);
  if (weir_lend_begin(fiber, group->queue)) promote_members(group);
}

void weir_group_add(weir_group *group, weir_task *task) {
  weir_list_append(&group->unpromoted, &task->options->member);
  task->options->adopter = group->adopts ? group : weir_task_adopter(group->opener->task);
}

void weir_group_after_submit(weir_group *group, weir_task *task) {
  if (group->cancelled) {
    weir_task_cancel(task, WEIR_REASON_CANCELLED);
  } else if (weir_group_acts_on_newcomers(group)) {
    promote_members(group);
  }
}

void weir_group_settle(weir_group *group, weir_task *task) {
  if (group->policy == WEIR_GROUP_KEEP_GOING || group->cancelled) return;
  if (group->policy == WEIR_GROUP_UNTIL_FAILURE && task->outcome == WEIR_SUCCEEDED) return;
  /* What a drain has refused must not cut short the work that it lets finish. */
  if (task->reason == WEIR_REASON_DRAINED) return;
  group->decider = task;
  weir_group_cancel(group);
}

WEIR_OUT_OF_LINE static void wake_waiters(weir_group *group) {
  group->pace.woken_in_turn = group->loop->turns;
  weir_fiber_wake_all(&group->waiters);
}

bool weir_group_finish(weir_group *group, weir_task *task) {
  weir_list *finished = &group->finished;
  weir_task_options *options = task->options;
  group->pace.begun -= options->paced_start;
  /* Unstarted members that it cancelled have finished before it, but it was the first. */
  weir_list_move(task == group->decider ? finished->next : finished, &options->member);
  bool has_waiters = !weir_list_empty(&group->waiters);
  if (WEIR_UNLIKELY(has_waiters)) wake_waiters(group);
  if (WEIR_UNLIKELY(group->cancelled)) cancel_late_tasks(group);
  return has_waiters || !group->is_gathered;
}

WEIR_OUT_OF_LINE void weir_group_finish_descendant(weir_group *group, weir_task *task) {
  weir_list_remove(&task->options->member);
  if (!weir_group_busy(group)) weir_fiber_wake_all(&group->waiters);
  if (group->cancelled) cancel_late_tasks(group);
}
