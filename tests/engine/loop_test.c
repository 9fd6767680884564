/* The engine under a host with no Lua in it, whose tasks only sleep. */
#include "engine/loop.h"

#include <stdlib.h>

#include "engine/shutdown.h"
#include "test.h"

typedef struct sleeper {
  weir_task task;
  weir_task_options options;
  weir_timing timing;
  weir_need need;
  weir_fiber fiber;
  int64_t length_ns, began_ns;
  bool fails, finished;
} sleeper;

static weir_loop loop;
static weir_queue queue;
static sleeper *sleepers;
static int sleeper_count;
static void (*after_each_start)(void);

static void resume(weir_loop *unused, weir_fiber *fiber) {
  (void)unused;
  weir_task *task = fiber->task;
  weir_outcome outcome =
      weir_container_of(task, sleeper, task)->fails ? WEIR_FAILED : WEIR_SUCCEEDED;
  if (task->reason)
    outcome = weir_reason_is_cancellation(task->reason) ? WEIR_CANCELLED : WEIR_FAILED;
  weir_task_settle(task, outcome);
  weir_task_finish(task);
}

static void start(weir_loop *unused, weir_task *task) {
  sleeper *self = weir_container_of(task, sleeper, task);
  weir_fiber_init(&self->fiber, &loop);
  weir_task_begin(task, &self->fiber);
  if (task->reason) {
    resume(unused, &self->fiber);
    return;
  }
  self->began_ns = weir_clock_now(&loop.clock);
  if (after_each_start) after_each_start();
  weir_fiber_park(&self->fiber, WEIR_WAIT_TIMER, "a nap", NULL);
  weir_fiber_wake_after(&self->fiber, self->length_ns);
}

static void housekeeping(weir_loop *unused, bool stuck) {
  (void)unused;
  (void)stuck;
}

static void finished(weir_task *task, weir_queue *left) {
  assert_ptr_equal(left, &queue);
  assert_false(weir_container_of(task, sleeper, task)->finished);
  weir_container_of(task, sleeper, task)->finished = true;
}

static void skipped(weir_task *task, const weir_need *failed) {
  assert_ptr_equal(failed->dependent, task);
}

static void prepare(int count, int64_t limit) {
  static const weir_host host = {start, resume, housekeeping, finished, .skipped = skipped};
  assert_int_equal(weir_loop_init(&loop, &host, 1 << 30), 0);
  weir_clock_make_virtual(&loop.clock, 0);
  weir_queue_init(&queue, &loop);
  queue.bounds.limit = limit;
  after_each_start = NULL;
  sleeper_count = count;
  sleepers = calloc((size_t)count, sizeof *sleepers);
  for (int i = 0; i < count; i++) {
    sleepers[i].options = (weir_task_options){.slots = 1, .cost = 1, .timing = &sleepers[i].timing};
    sleepers[i].timing.deadline_ns = WEIR_NEVER;
    sleepers[i].task.options = &sleepers[i].options;
    sleepers[i].length_ns = 1;
    sleepers[i].began_ns = -1;
  }
}

static void submit_all(void) {
  for (int i = 0; i < sleeper_count; i++) weir_task_submit(&sleepers[i].task, &queue, false);
}

static void run(void) {
  weir_loop_run(&loop);
  for (int i = 0; i < sleeper_count; i++) assert_true(sleepers[i].finished);
  assert_int_equal(queue.gate.taken, 0);
  assert_int_equal(loop.clock.foreground, 0);
}

static int tear_down(void **state) {
  (void)state;
  weir_queue_free(&queue);
  weir_loop_close(&loop);
  free(sleepers);
  return loop.budget.used != 0;
}

TEST(tasks_start_by_priority_and_then_in_order) {
  prepare(2000, 1);
  for (int i = 0; i < sleeper_count; i++) sleepers[i].options.priority = draw(100) - 50;
  sleepers[0].options.priority = INT64_MIN;
  sleepers[1].options.priority = INT64_MAX;
  submit_all();
  run();
  for (int i = 0; i < sleeper_count; i++) {
    for (int later = i + 1; later < sleeper_count; later++) {
      bool outranks = sleepers[later].options.priority > sleepers[i].options.priority;
      assert_int_equal(sleepers[later].began_ns < sleepers[i].began_ns, outranks);
    }
  }
}

enum { KEYS = 7, LIMIT = 6, KEY_LIMIT = 2 };

static void check_bounds(void) {
  int64_t taken = 0;
  int64_t taken_by_key[KEYS] = {0};
  for (int i = 0; i < sleeper_count; i++) {
    if (sleepers[i].began_ns < 0 || sleepers[i].finished) continue;
    taken += sleepers[i].options.slots;
    taken_by_key[i % KEYS] += sleepers[i].options.slots;
    assert_true(taken <= LIMIT && taken_by_key[i % KEYS] <= KEY_LIMIT);
  }
}

TEST(keys_and_weights_keep_within_their_limits_and_leave_no_lane) {
  prepare(1000, LIMIT);
  queue.key_bounds.limit = KEY_LIMIT;
  after_each_start = check_bounds;
  for (int i = 0; i < sleeper_count; i++) {
    int key = i % KEYS;
    sleepers[i].options.lane = weir_lane_acquire(&queue, (weir_key){0, &key, sizeof key});
    sleepers[i].options.slots = 1 + (int32_t)draw(2);
    sleepers[i].timing.delay_ns = draw(2) * draw(500);
    sleepers[i].length_ns = 1 + draw(9);
  }
  submit_all();
  run();
  assert_int_equal(queue.settled[WEIR_SUCCEEDED], sleeper_count);
  assert_int_equal(queue.lanes.count, 0);
}

static void prepare_line_of_needs(void) {
  prepare(200000, 1);
  for (int i = 1; i < sleeper_count; i++) {
    sleepers[i].need.needed = &sleepers[i - 1].task;
    sleepers[i].options.needs = &sleepers[i].need;
    sleepers[i].options.need_count = 1;
  }
  submit_all();
}

TEST(a_cancellation_runs_down_a_long_line_of_needs) {
  prepare_line_of_needs();
  weir_task_cancel(&sleepers[0].task, WEIR_REASON_CANCELLED);
  assert_int_equal(queue.settled[WEIR_CANCELLED], sleeper_count);
}

TEST(a_failure_runs_down_a_long_line_of_needs) {
  prepare_line_of_needs();
  sleepers[0].fails = true;
  run();
  assert_int_equal(queue.settled[WEIR_FAILED], sleeper_count);
  assert_int_equal(sleepers[sleeper_count - 1].task.reason, WEIR_REASON_SKIPPED);
}

TEST(tasks_in_a_paused_queue_are_stranded) {
  prepare(3, 1);
  weir_queue_set_paused(&queue, true);
  submit_all();
  run();
  for (int i = 0; i < sleeper_count; i++)
    assert_int_equal(sleepers[i].task.reason, WEIR_REASON_STRANDED);
}

TEST(a_drain_cancels_what_main_pushed_and_the_grace_the_rest) {
  prepare(3, 1);
  sleepers[0].length_ns = 5;
  sleepers[1].task.from_main = true;
  sleepers[2].length_ns = 100;
  submit_all();
  weir_loop_drain(&loop, 10);
  run();
  assert_int_equal(sleepers[0].task.outcome, WEIR_SUCCEEDED);
  assert_int_equal(sleepers[1].task.reason, WEIR_REASON_DRAINED);
  assert_int_equal(sleepers[2].task.reason, WEIR_REASON_CANCELLED);
  assert_int_equal(weir_clock_now(&loop.clock), 10);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(tasks_start_by_priority_and_then_in_order, tear_down),
      cmocka_unit_test_teardown(keys_and_weights_keep_within_their_limits_and_leave_no_lane,
                                tear_down),
      cmocka_unit_test_teardown(a_cancellation_runs_down_a_long_line_of_needs, tear_down),
      cmocka_unit_test_teardown(a_failure_runs_down_a_long_line_of_needs, tear_down),
      cmocka_unit_test_teardown(tasks_in_a_paused_queue_are_stranded, tear_down),
      cmocka_unit_test_teardown(a_drain_cancels_what_main_pushed_and_the_grace_the_rest, tear_down),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
