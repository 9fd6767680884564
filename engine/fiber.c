#include "fiber.h"

#include <assert.h>

#include "deadlock.h"
#include "lend.h"
#include "loop.h"

void weir_fiber_init(weir_fiber *fiber, weir_loop *loop) {
  *fiber = (weir_fiber){.entry.kind = WEIR_ENTRY_FIBER, .loop = loop, .scope = &fiber->root};
  weir_list_init(&fiber->groups);
}

void weir_fiber_park(weir_fiber *fiber, weir_wait_kind kind, const char *label, weir_list *list) {
  assert(!weir_fiber_parked(fiber) && !weir_list_linked(&fiber->entry.link));
  fiber->wait = (weir_wait){.kind = (uint8_t)kind, .former_kind = (uint8_t)kind, .label = label};
  fiber->loop->parked[kind]++;
  if (weir_wait_blocks(kind)) weir_list_append(&fiber->loop->newly_blocked, &fiber->blocked);
  if (list) weir_list_append(list, &fiber->entry.link);
}

static void on_timer(weir_timer *timer) {
  weir_fiber_wake(weir_container_of(timer, weir_fiber, timer));
}

void weir_fiber_wake_after(weir_fiber *fiber, int64_t delay_ns) {
  weir_clock *clock = &fiber->loop->clock;
  weir_timer_start(clock, &fiber->timer, weir_clock_after(clock, delay_ns), on_timer);
}

void weir_fiber_yield(weir_fiber *fiber) {
  weir_list_append(&fiber->loop->ready, &fiber->entry.link);
}

WEIR_OUT_OF_LINE void weir_fiber_wake(weir_fiber *fiber) {
  assert(weir_fiber_parked(fiber));
  weir_loop *loop = fiber->loop;
  weir_list_remove(&fiber->entry.link);
  weir_timer_stop(&loop->clock, &fiber->timer);
  if (weir_list_linked(&fiber->blocked)) {
    weir_list_remove(&fiber->blocked);
    weir_list_remove(&fiber->holding);
  }
  loop->parked[fiber->wait.kind]--;
  fiber->wait.kind = WEIR_WAIT_NONE;
  if (fiber->wait.lends_slots && !weir_lend_end(fiber)) return;
  weir_fiber_yield(fiber);
  weir_loop_stop_polling(loop);
}

void weir_fiber_wake_all(weir_list *list) {
  while (!weir_list_empty(list)) weir_fiber_wake(weir_fiber_of(list->next));
}

void weir_fiber_interrupt(weir_fiber *fiber) {
  weir_wait *wait = &fiber->wait;
  if (!weir_fiber_parked(fiber) || (wait->shielded && !wait->deadlocked)) return;
  wait->shielded = true; /* once is enough */
  if (wait->abort) {
    wait->abort(fiber);
  } else {
    weir_fiber_wake(fiber);
  }
}
