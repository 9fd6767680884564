#include "hooks.h"

#include "dump.h"
#include "events.h"
#include "failures.h"
#include "watch.h"

void report_install_hooks(runtime *rt) {
  rt->hooks.print_dump = dump_print;
  wait_floor_of(rt)->hooks.warn_of_long_turn = dump_warn_of_long_turn;
  wait_floor_of(rt)->hooks.push_deadlock_error = dump_push_deadlock;
  task_floor_of(rt)->hooks.print_failure = report_failure;
  queue_floor_of(rt)->hooks.queue_created = watch_remember;
  queue_floor_of(rt)->hooks.before_push = events_deliver_if_many;
}
