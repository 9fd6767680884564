/* Scopes: the stretches of a fiber's work that can be cancelled, or shielded from it. */
#ifndef WEIR_SCOPE_H
#define WEIR_SCOPE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct weir_fiber weir_fiber;

/* Why work is being stopped. */
typedef enum weir_reason {
  WEIR_NO_REASON,
  WEIR_REASON_CANCELLED,
  WEIR_REASON_DRAINED, /* cancelled because the process is stopping gently */
  WEIR_REASON_TIMEOUT,
  WEIR_REASON_DEADLINE,
  WEIR_REASON_SKIPPED,   /* a task that it needs has failed */
  WEIR_REASON_INVALID,   /* its options are bad; the host sets this before it submits the task */
  WEIR_REASON_STRANDED,  /* nothing is left that could let it start */
  WEIR_REASON_NO_MEMORY, /* it holds the most, and the cap has been reached */
} weir_reason;

/* Whether a task that is stopped for this reason ends as cancelled. Any other reason fails it. */
static inline bool weir_reason_is_cancellation(weir_reason reason) {
  return reason == WEIR_REASON_CANCELLED || reason == WEIR_REASON_DRAINED;
}

/* Caller-owned. Zero it, set the flags, then enter it. */
typedef struct weir_scope {
  struct weir_scope *outer;
  struct weir_scope *cancelled; /* the outermost cancelled scope in force here, or NULL */
  uint8_t reason;               /* weir_reason, if this very scope was cancelled */
  bool shield;                  /* outer cancellation stops here */
  bool ends_on_drain;
  uint8_t raised;        /* how often the host has raised the cancellation, up to a limit */
  bool forced;           /* the host raises it again before each instruction */
  unsigned cancelled_at; /* the loop's `cancelled_ticks` when this very scope was cancelled */
} weir_scope;

/* Makes `scope` the fiber's innermost. It inherits a cancellation unless it is a shield. */
void weir_scope_enter(weir_fiber *fiber, weir_scope *scope);

/* Leaves the innermost scope. Groups that were opened in it pass to the next. */
void weir_scope_leave(weir_fiber *fiber);

/* Marks `scope` and those inside it up to a shield, cancels their groups, and interrupts the
 * fiber's wait. The first reason stays. */
void weir_scope_cancel(weir_fiber *fiber, weir_scope *scope, weir_reason reason);

#endif
