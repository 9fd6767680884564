#include "dump.h"

#include <stdlib.h>
#include <string.h>

#include "bindings/base/no_memory.h"
#include "bindings/base/runner.h"
#include "bindings/console/screen.h"
#include "bindings/queue/queue.h"
#include "bindings/task/names.h"
#include "bindings/task/task.h"
#include "bindings/text/script_line.h"
#include "bindings/wait/frame.h"

/* An error message lists no more tasks of one queue than this. */
enum { MAX_IN_A_MESSAGE = 25 };

/* Nothing here allocates from Lua, so no finalizer can change the lists that are being walked. */
typedef struct listing {
  lua_State *L;
  FILE *out;
  int64_t max;
  const weir_fiber *stuck; /* it is running again, but is shown in the wait that it came from */
  weir_task *awaited;      /* by the running task, to close a cycle */
} listing;

static void add_task(label *to, lua_State *L, weir_task *core) {
  anchor_push(&runtime_of(L)->anchors, L, task_of(core)->anchor);
  label name = {0};
  names_add_task(&name, L, -1);
  names_add_argument(&name, L, -1);
  lua_pop(L, 1);
  label_add(to, "#%lld %s", (long long)core->id, name.text);
}

static void add_time_left(label *to, const weir_clock *clock, const weir_timer *timer) {
  int64_t due_ns = timer->node.rank.major;
  if (!weir_timer_running(timer) || due_ns == WEIR_NEVER) return;
  label_add(to, ", %.3fs from now",
            (double)weir_time_latest(due_ns - weir_clock_now(clock), 0) / WEIR_SECOND);
}

static void add_place(label *to, weir_fiber *fiber) {
  const runner *running = runner_of(fiber);
  label line = {0};
  if (script_add_line(&line, running->innermost) || script_add_line(&line, running->thread)) {
    label_add(to, " at %s", line.text);
  }
  for (weir_scope *scope = fiber->scope; scope->outer; scope = scope->outer) {
    if (!frame_of(scope)->name) continue;
    const char *step = frame_of(scope)->name;
    label_add(to, " in step '");
    label_add_text(to, step, strlen(step), sizeof to->text);
    label_add(to, "'");
    return;
  }
}

static void add_wait(label *to, const listing *list, weir_fiber *fiber) {
  const weir_wait *wait = &fiber->wait;
  weir_wait_kind kind = fiber == list->stuck ? wait->former_kind : wait->kind;
  if (kind == WEIR_WAIT_NONE) {
    if (weir_list_linked(&fiber->entry.link)) label_add(to, ", ready to go on");
    return;
  }
  label_add(to, ", waits for %s", wait->label);
  if (kind == WEIR_WAIT_TASK || kind == WEIR_WAIT_QUEUE) label_add(to, " ");
  if (kind == WEIR_WAIT_TASK) add_task(to, list->L, wait->subject);
  if (kind == WEIR_WAIT_QUEUE) queue_add_name(to, wait->subject);
  add_time_left(to, &fiber->loop->clock, &fiber->timer);
}

static void add_obstacle(label *to, const listing *list, weir_task *core) {
  const weir_task_options *options = core->options;
  const weir_queue *line = core->queue;
  for (size_t i = 0; options && i < options->need_count; i++) {
    if (!weir_list_linked(&options->needs[i].entry.link)) continue;
    label_add(to, ", needs task ");
    add_task(to, list->L, options->needs[i].needed);
    return;
  }
  if (options && weir_task_delayed(core)) {
    label_add(to, ", for the end of its delay");
    add_time_left(to, &line->loop->clock, &options->timing->delay);
  } else if (core->place == WEIR_WITHHELD) {
    label_add(to, ", for the reader of its stream");
  } else if (line->paused) {
    label_add(to, ", for its queue to be resumed");
  } else if (options && options->lane && !weir_node_linked(&options->lane->node)) {
    label_add(to, ", for the limit or rate of its key");
  } else if (weir_timer_running(&line->timer)) {
    label_add(to, ", for its queue's rate, quota or hold-off");
  } else {
    label_add(to, ", for a slot");
  }
}

static void add_doing(label *to, const listing *list, weir_task *core) {
  if (core->fiber) {
    add_place(to, core->fiber);
    add_wait(to, list, core->fiber);
  } else {
    add_obstacle(to, list, core);
  }
}

void dump_add_doing(label *to, lua_State *L, weir_task *core) {
  add_doing(to, &(listing){.L = L}, core);
}

static void list_task(const listing *list, weir_task *core) {
  label name = {0};
  label doing = {0};
  add_task(&name, list->L, core);
  add_doing(&doing, list, core);
  fprintf(list->out, "\n  %s: %s%s", name.text, task_state(core), doing.text);
}

static void list_queue(const listing *list, weir_queue *core) {
  if (queue_of(core)) {
    fprintf(list->out, "\nqueue '%s': %lld running, %lld waiting%s", queue_of(core)->name,
            (long long)core->running, (long long)weir_queue_waiting(core),
            core->paused ? ", paused" : "");
  } else {
    fprintf(list->out, "\nin no queue:");
  }
  int64_t listed = 0;
  weir_list_each (link, &core->tasks) {
    if (listed++ == list->max) {
      fprintf(list->out, "\n  and %lld more", (long long)(core->unfinished - list->max));
      return;
    }
    list_task(list, weir_container_of(link, weir_task, link));
  }
}

static void list_all(const listing *list) {
  weir_loop *loop = &runtime_of(list->L)->loop;
  fprintf(list->out, "%lld unfinished task%s", (long long)loop->unfinished,
          loop->unfinished == 1 ? "" : "s");
  int64_t listed = 0;
  weir_list_each (link, &loop->queues) {
    if (listed++ == list->max) {
      fprintf(list->out, "\nand more queues");
      return;
    }
    list_queue(list, weir_container_of(link, weir_queue, link));
  }
}

static void list_cycle(const listing *list) {
  weir_task *first = runtime_of(list->L)->current->fiber.task;
  label name = {0};
  list_task(list, first);
  add_task(&name, list->L, list->awaited);
  fprintf(list->out, ", waits for task %s", name.text);
  int64_t listed = 0;
  for (weir_task *next = list->awaited; next != first; next = next->fiber->trail->task) {
    if (++listed == list->max) {
      fprintf(list->out, "\n  and more");
      return;
    }
    list_task(list, next);
  }
}

static int push_string(lua_State *L) {
  lua_pushstring(L, lua_touserdata(L, 1));
  return 1;
}

static const char *push_listing(listing list, void (*write)(const listing *list)) {
  lua_State *L = list.L;
  stack_reserve(L, LUA_MINSTACK);
  char *text = NULL;
  size_t length = 0;
  list.out = open_memstream(&text, &length);
  if (!list.out) memory_raise(L);
  write(&list);
  lua_pushcfunction(L, push_string);
  lua_pushlightuserdata(L, fclose(list.out) == 0 ? text : NULL);
  bool pushed = lua_pcall(L, 1, 1, 0) == LUA_OK && lua_isstring(L, -1);
  free(text);
  if (!pushed) memory_raise(L);
  return lua_tostring(L, -1);
}

void dump_print(runtime *rt) {
  screen_clear();
  fputs("weir: ", standard_messages());
  list_all(&(listing){.L = rt->main, .out = standard_messages(), .max = INT64_MAX});
  fputs("\n", standard_messages());
}

int dump_text(lua_State *L) {
  push_listing((listing){.L = L, .max = INT64_MAX}, list_all);
  return 1;
}

void dump_push_deadlock(lua_State *L) {
  listing list = {.L = L, .max = MAX_IN_A_MESSAGE, .stuck = &runtime_of(L)->current->fiber};
  const char *what = list.stuck->wait.in_cycle ? "tasks wait for each other in a cycle, among"
                                               : "nothing is left that could wake";
  weir_push_error(L, "deadlock", "deadlock: %s the %s", what, push_listing(list, list_all));
  lua_remove(L, -2);
}

int dump_raise_cycle(lua_State *L, weir_task *awaited) {
  listing list = {.L = L, .max = MAX_IN_A_MESSAGE, .awaited = awaited};
  weir_push_error(L, "deadlock", "deadlock: tasks await each other in a cycle%s",
                  push_listing(list, list_cycle));
  return lua_error(L);
}

void dump_warn_of_long_turn(lua_State *L) {
  label name = {0};
  label line = {0};
  if (!script_add_line(&line, L)) return; /* weir's own work, as on the thread of a store */
  anchor_push(&runtime_of(L)->anchors, L, task_of(runtime_of(L)->current->fiber.task)->anchor);
  names_add_task(&name, L, -1);
  names_add_argument(&name, L, -1);
  lua_pop(L, 1);
  screen_clear();
  fprintf(standard_messages(),
          "weir: %s: warning: task %s has held the loop for over 250 ms while others are due\n",
          line.text, name.text);
}
