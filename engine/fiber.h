/* A fiber is the running half of a task: its scopes and its one wait.
 *
 * The host owns the memory and the stack. To wait, it parks the fiber and returns to the loop.
 * A wait ends exactly once, and waking only queues the fiber. */
#ifndef WEIR_FIBER_H
#define WEIR_FIBER_H

#include "clock.h"
#include "list.h"
#include "scope.h"

typedef struct weir_loop weir_loop;
typedef struct weir_task weir_task;

/* A link that says what it is part of, for lists that hold more than one kind of thing. */
typedef struct weir_entry {
  weir_list link;
  enum { WEIR_ENTRY_FIBER, WEIR_ENTRY_QUEUE, WEIR_ENTRY_NEED, WEIR_ENTRY_GROUP } kind;
} weir_entry;

typedef enum weir_wait_kind {
  WEIR_WAIT_NONE,       /* running or ready */
  WEIR_WAIT_TIMER,      /* time alone ends it */
  WEIR_WAIT_OPERATION,  /* I/O is under way */
  WEIR_WAIT_CALLBACK,   /* another task's code ends it */
  WEIR_WAIT_TASK,       /* `subject` is the task */
  WEIR_WAIT_GROUP,      /* `subject` is the group */
  WEIR_WAIT_QUEUE,      /* `subject` is the queue */
  WEIR_WAIT_BACKGROUND, /* neither keeps the process alive nor is ever deadlocked */
  WEIR_WAIT_LINGER,     /* also ends when nothing else is left to do */
  WEIR_WAIT_KINDS
} weir_wait_kind;

typedef struct weir_wait {
  const char *label; /* what it waits for, as in "waits for LABEL"; outlives the wait */
  void *subject;
  weir_task *task; /* that it needs room or slots for, in a queue */
  /* Asks the operation to stop, at most once. It must lead to weir_fiber_wake, now or later.
   * Without one, an interrupt wakes the fiber at once. */
  void (*abort)(weir_fiber *fiber);
  uint8_t kind;        /* weir_wait_kind */
  uint8_t former_kind; /* the kind, kept after the wait has ended */
  bool shielded;       /* cancellation does not interrupt it */
  bool joining;        /* a deadlock ends the waits of those it waits for instead */
  bool ends_on_drain;  /* it is main that waits for room */
  bool ends_on_resume; /* it is a pause that a server has asked for */
  bool lends_slots;    /* its owner has given up its slots for it */
  bool deadlocked;     /* it was ended because nothing else could end it */
  bool in_cycle;       /* the deadlock is a cycle, and other work may be going on */
  bool ended_by_idle;  /* it lingered until nothing else was left to do */
} weir_wait;

struct weir_fiber {
  weir_entry entry; /* in the ready list, or in the list of whatever will wake it */
  weir_loop *loop;
  weir_task *task;   /* NULL between tasks */
  weir_scope *scope; /* the innermost */
  weir_scope root;   /* the task as a whole */
  weir_wait wait;
  weir_list groups; /* those it has open */
  weir_timer timer; /* ends the wait */
  weir_list by_key; /* among the producers that wait for room with the same key, or with none */

  /* See waitlist.h. */
  weir_list in_waitlist;
  int64_t wanted_permits;

  /* See cost.c. */
  int64_t corrected_id;
  double corrected_cost;

  /* Scratch space of cycle.c. */
  weir_fiber *trail, *next_reached;
  bool reached;

  /* For deadlock.c, while it is blocked. */
  weir_list blocked; /* in one of the loop's two lists */
  weir_list holding; /* among its queue's blocked holders */
  uint64_t mark;

  /* For lend.c, when this fiber's task is the owner. */
  size_t lending_waits;  /* its own and its members' */
  weir_fiber *returning; /* the one that is parked until the slots are back */
  int64_t front;         /* the place in line for the next task that they await */
};

/* Sets up a fiber that has no task. */
void weir_fiber_init(weir_fiber *fiber, weir_loop *loop);

/* Begins a wait, at the end of `list` unless that is NULL. The caller has checked for
 * cancellation, and may then fill in the rest of `fiber->wait`. */
void weir_fiber_park(weir_fiber *fiber, weir_wait_kind kind, const char *label, weir_list *list);

/* Has the wait that has just begun end after `delay_ns`, unless something ends it sooner. */
void weir_fiber_wake_after(weir_fiber *fiber, int64_t delay_ns);

/* Puts a fiber that is not parked at the back of the ready list. */
void weir_fiber_yield(weir_fiber *fiber);

/* Ends the wait of a parked fiber, and queues it. It runs only when the loop gets to it. */
void weir_fiber_wake(weir_fiber *fiber);

/* Wakes every fiber that is parked in `list`, in order. */
void weir_fiber_wake_all(weir_list *list);

/* Asks the wait, if there is one, to end early. */
void weir_fiber_interrupt(weir_fiber *fiber);

/* Whether the fiber is in a wait that has not ended. */
static inline bool weir_fiber_parked(const weir_fiber *fiber) {
  return fiber->wait.kind != WEIR_WAIT_NONE;
}

/* The fiber whose `entry` has this link. */
static inline weir_fiber *weir_fiber_of(weir_list *link) {
  return weir_container_of(link, weir_fiber, entry.link);
}

#endif
