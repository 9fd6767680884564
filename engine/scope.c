#include "scope.h"

#include <assert.h>

#include "group.h"
#include "loop.h"

void weir_scope_enter(weir_fiber *fiber, weir_scope *scope) {
  scope->outer = fiber->scope;
  scope->cancelled = scope->shield ? NULL : scope->outer->cancelled;
  fiber->scope = scope;
  if (scope->ends_on_drain && fiber->loop->draining)
    weir_scope_cancel(fiber, scope, WEIR_REASON_DRAINED);
}

static void cancel_groups(weir_fiber *fiber) {
  weir_list_each (link, &fiber->groups) {
    weir_group *group = weir_container_of(link, weir_group, link);
    if (group->scope->cancelled) weir_group_cancel(group);
  }
}

void weir_scope_leave(weir_fiber *fiber) {
  weir_scope *scope = fiber->scope;
  assert(scope->outer);
  fiber->scope = scope->outer;
  weir_list_each (link, &fiber->groups) {
    weir_group *group = weir_container_of(link, weir_group, link);
    if (group->scope == scope) group->scope = scope->outer;
  }
  if (scope->shield) cancel_groups(fiber);
}

/* The innermost scope that a cancellation of `scope` gets to. */
static weir_scope *reach(const weir_fiber *fiber, const weir_scope *scope) {
  weir_scope *innermost = fiber->scope;
  for (weir_scope *inner = fiber->scope; inner != scope; inner = inner->outer) {
    if (inner->shield) innermost = inner->outer;
  }
  return innermost;
}

WEIR_OUT_OF_LINE void weir_scope_cancel(weir_fiber *fiber, weir_scope *scope, weir_reason reason) {
  if (scope->cancelled) return;
  scope->reason = (uint8_t)reason;
  scope->cancelled_at = fiber->loop->cancelled_ticks;
  for (weir_scope *inner = reach(fiber, scope); inner != scope->outer; inner = inner->outer) {
    inner->cancelled = scope;
  }
  if (fiber->scope->cancelled) weir_fiber_interrupt(fiber);
  cancel_groups(fiber);
}
