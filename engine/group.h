/* A group is a set of tasks that belong to the scope which opened it: they are cancelled with it,
 * are handed out in the order in which they finish, and all finish before its task does.
 *
 * A group that adopts also has descendants: the tasks that its members start outside any group, and
 * those that these start in turn. They are cancelled and joined with the members, but they are not
 * handed out, act for nobody and decide nothing. One that a cleanup starts in a cancelled group
 * runs until the earlier ones have finished, since the cleanup may be waiting for it. */
#ifndef WEIR_GROUP_H
#define WEIR_GROUP_H

#include "task.h"

/* When a member's outcome cancels the others. The engine does it at once, so that none of them
 * gets another turn. */
typedef enum weir_group_policy {
  WEIR_GROUP_KEEP_GOING,
  WEIR_GROUP_UNTIL_FAILURE,
  WEIR_GROUP_UNTIL_FIRST,
} weir_group_policy;

/* See pace.h. Zeroed, it is off. */
typedef struct weir_pace {
  bool on;
  int64_t credits;
  int64_t begun;        /* members that have started and not finished */
  int64_t unread_bytes; /* set by the host: of results that it has taken but not handed on */
  int64_t withheld_bytes;
  int64_t woken_in_turn; /* the loop's turn in which the reader was last woken */
  weir_heap withheld;
  weir_list link; /* among the queue's open groups */
} weir_pace;

/* Caller-owned, and kept until it is closed. */
struct weir_group {
  weir_entry entry; /* in the loop's cascade */
  weir_list link;   /* among its fiber's groups, while open */
  weir_loop *loop;
  weir_fiber *opener;
  weir_scope *scope;
  weir_task *owner;  /* for whom its spawned members act */
  weir_queue *queue; /* where its other members are, or NULL */
  weir_group_policy policy;
  bool cancelled;
  bool adopts;        /* the host sets it before there are members */
  bool is_gathered;   /* set by the host: nothing depends on a member's end but room for the next */
  weir_task *decider; /* the member that made the policy cancel the rest */

  weir_list unpromoted;  /* unfinished members */
  weir_list promoted;    /* unfinished members that have been moved up the line */
  weir_list finished;    /* not yet taken */
  weir_list descendants; /* unfinished, oldest first */
  weir_list waiters;
  int64_t front; /* for weir_line_promote */
  weir_pace pace;
};

/* Opens a group in the fiber's innermost scope. `queue` is where its queued members go, or NULL. */
void weir_group_open(weir_group *group, weir_fiber *fiber, weir_queue *queue,
                     weir_group_policy policy);

/* Closes a group that has no members left, finished or not. */
void weir_group_close(weir_group *group);

/* Whether the group has been opened and not closed. */
static inline bool weir_group_is_open(const weir_group *group) {
  return weir_list_linked(&group->link);
}

/* Whether any member or descendant is unfinished. */
static inline bool weir_group_busy(const weir_group *group) {
  return !weir_list_empty(&group->unpromoted) || !weir_list_empty(&group->promoted) ||
         !weir_list_empty(&group->descendants);
}

/* The oldest unfinished descendant, or NULL. */
weir_task *weir_group_oldest_descendant(const weir_group *group);

/* Whether `task` is a member, or a member of a group that a member has opened, and so on. */
bool weir_group_encloses(const weir_group *group, const weir_task *task);

/* Cancels the members, those to come included. */
void weir_group_cancel(weir_group *group);

/* The member that finished first, or NULL. */
static inline weir_task *weir_group_peek(const weir_group *group) {
  if (weir_list_empty(&group->finished)) return NULL;
  return weir_container_of(group->finished.next, weir_task_options, member)->task;
}

/* Removes and returns the member that finished first, or NULL. */
weir_task *weir_group_take(weir_group *group);

/* Parks `fiber` until another member of a busy group has finished, or its last descendant. */
void weir_group_await(weir_group *group, weir_fiber *fiber);

/* For task.c: makes the task a member, before it lines up. */
void weir_group_add(weir_group *group, weir_task *task);

/* For task.c: whether weir_group_after_submit has anything to do. */
static inline bool weir_group_acts_on_newcomers(const weir_group *group) {
  return group->cancelled || (!weir_list_empty(&group->waiters) &&
                              weir_fiber_of(group->waiters.next)->wait.lends_slots);
}

/* For task.c: cancels a new member of a cancelled group, or moves it up the line if the opener
 * has lent its slots. */
void weir_group_after_submit(weir_group *group, weir_task *task);

/* For task.c: applies the group's policy to a member's outcome. */
void weir_group_settle(weir_group *group, weir_task *task);

/* For task.c: makes a finished member ready to be taken, and wakes the waiters. Returns whether
 * the member counts as awaited. */
bool weir_group_finish(weir_group *group, weir_task *task);

/* For task.c: removes a finished descendant, and wakes the waiters if the group is no longer
 * busy. */
void weir_group_finish_descendant(weir_group *group, weir_task *task);

/* For the loop's cascade: cancels the members and descendants that the group has now. */
void weir_group_cancel_members(weir_group *group);

#endif
