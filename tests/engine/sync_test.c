/* Channels and semaphores, with fibers that run no code: each test takes their steps for them. */
#include "engine/channel.h"
#include "engine/loop.h"
#include "engine/semaphore.h"
#include "test.h"

enum { FIBERS = 6 };

static weir_loop loop;
static weir_fiber fibers[FIBERS];
static weir_fiber *const a = &fibers[0], *const b = &fibers[1], *const c = &fibers[2];
static weir_channel channel;
static weir_semaphore semaphore;

static int set_up(void **state) {
  (void)state;
  static const weir_host host = {0};
  for (int i = 0; i < FIBERS; i++) weir_fiber_init(&fibers[i], &loop);
  return weir_loop_init(&loop, &host, 1 << 20);
}

static int tear_down(void **state) {
  (void)state;
  weir_loop_close(&loop);
  return 0;
}

/* Takes the next fiber from the ready list, as the loop would. NULL if there is none. */
static weir_fiber *next_ready(void) {
  weir_list *link = weir_list_shift(&loop.ready);
  return link ? weir_fiber_of(link) : NULL;
}

/* Each of these three does its work and returns true, or parks the fiber. */

static bool try_send(weir_fiber *fiber) {
  bool can = weir_channel_can_send(&channel, fiber);
  if (can) weir_channel_end_send(&channel, fiber, !channel.closed);
  if (!can) weir_channel_wait_to_send(&channel, fiber);
  return can;
}

static bool try_receive(weir_fiber *fiber) {
  bool can = weir_channel_can_receive(&channel, fiber);
  if (can) weir_channel_end_receive(&channel, fiber, channel.count > 0);
  if (!can) weir_channel_wait_to_receive(&channel, fiber);
  return can;
}

static bool try_acquire(weir_fiber *fiber, int64_t count) {
  bool can = weir_semaphore_can_acquire(&semaphore, fiber, count);
  if (can) weir_semaphore_end_acquire(&semaphore, fiber, count);
  if (!can) weir_semaphore_wait(&semaphore, fiber, count);
  return can;
}

TEST(a_woken_sender_is_not_overtaken) {
  weir_channel_init(&channel, 1);
  assert_true(try_send(a));
  assert_false(try_send(a));
  assert_true(try_receive(b));
  assert_false(try_send(c));
  assert_ptr_equal(next_ready(), a);
  assert_true(try_send(a));
  assert_null(next_ready());
}

TEST(a_receiver_that_gives_up_leaves_its_value_for_the_next) {
  weir_channel_init(&channel, 0);
  assert_false(try_receive(a));
  assert_false(try_receive(b));
  assert_true(try_send(c));
  assert_ptr_equal(next_ready(), a);
  weir_channel_end_receive(&channel, a, false);
  assert_ptr_equal(next_ready(), b);
  assert_int_equal(channel.count, 1);
  assert_true(try_receive(b));
  assert_false(weir_channel_can_send(&channel, c));
}

TEST(closing_wakes_every_sender_in_turn) {
  weir_channel_init(&channel, 0);
  for (int i = 0; i < FIBERS; i++) assert_false(try_send(&fibers[i]));
  weir_channel_close(&channel);
  for (int i = 0; i < FIBERS; i++) {
    assert_ptr_equal(next_ready(), &fibers[i]);
    assert_true(try_send(&fibers[i]));
  }
  assert_int_equal(channel.count, 0);
}

TEST(an_unbounded_channel_has_room_while_receivers_wait) {
  weir_channel_init(&channel, WEIR_UNBOUNDED);
  assert_false(try_receive(a));
  assert_true(try_send(b));
}

TEST(a_small_request_waits_behind_a_large_one_until_that_gives_up) {
  weir_semaphore_init(&semaphore, 3);
  assert_true(try_acquire(a, 2));
  assert_false(try_acquire(b, 3));
  assert_false(try_acquire(c, 1));
  weir_semaphore_release(&semaphore, 1);
  assert_null(next_ready());
  weir_fiber_interrupt(b);
  assert_ptr_equal(next_ready(), b);
  weir_semaphore_end_acquire(&semaphore, b, 0);
  assert_ptr_equal(next_ready(), c);
  assert_true(try_acquire(c, 1));
  assert_int_equal(semaphore.free, 1);
}

/* The even fibers send, and the odd ones receive. */
static void take_step(weir_fiber *fiber, bool gives_up) {
  if ((fiber - fibers) % 2 == 0) {
    if (gives_up) weir_channel_end_send(&channel, fiber, false);
    if (!gives_up) try_send(fiber);
  } else {
    if (gives_up) weir_channel_end_receive(&channel, fiber, false);
    if (!gives_up) try_receive(fiber);
  }
}

static bool first_is_parked(const weir_waitlist *list) {
  return list->count > 0 && weir_fiber_parked(weir_waitlist_first(list));
}

TEST(no_wake_is_lost_in_any_order_of_steps) {
  weir_channel_init(&channel, 1);
  for (int step = 0; step < 100000; step++) {
    weir_fiber *fiber = &fibers[draw(FIBERS)];
    bool gives_up = draw(8) == 0;
    if (gives_up) weir_fiber_interrupt(fiber);
    if (weir_fiber_parked(fiber)) continue;
    weir_list_remove(&fiber->entry.link);
    take_step(fiber, gives_up);
    assert_in_range(channel.count, 0, 1 + FIBERS / 2);
    if (first_is_parked(&channel.receivers)) assert_int_equal(channel.count, 0);
    if (first_is_parked(&channel.senders)) assert_true(channel.count > channel.receivers.count);
  }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(a_woken_sender_is_not_overtaken),
      CASE(a_receiver_that_gives_up_leaves_its_value_for_the_next),
      CASE(closing_wakes_every_sender_in_turn),
      CASE(an_unbounded_channel_has_room_while_receivers_wait),
      CASE(a_small_request_waits_behind_a_large_one_until_that_gives_up),
      CASE(no_wake_is_lost_in_any_order_of_steps),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
