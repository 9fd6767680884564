#include "task_list.h"

#include <string.h>

#include "bindings/base/fields.h"
#include "bindings/queue/group.h"
#include "bindings/task/names.h"
#include "dump.h"

/* However many tasks there are, a list takes a moment. */
enum { MAX_SHOWN = 100, MAX_WAITING_PASSED = 20000, MAX_COMPARED = 20000 };

/* Gives "NAME (ARGUMENT)", and returns the length of the name. */
static size_t read_title(label *title, lua_State *L, weir_task *core) {
  anchor_push(&runtime_of(L)->anchors, L, task_of(core)->anchor);
  names_add_task(title, L, -1);
  size_t name_length = title->length;
  names_add_argument(title, L, -1);
  lua_pop(L, 1);
  return name_length;
}

void task_list_push_view(lua_State *L, weir_task *core) {
  label title = {0};
  label doing = {0};
  size_t name_length = read_title(&title, L, core);
  dump_add_doing(&doing, L, core);
  lua_createtable(L, 0, 8);
  set_count(L, "id", core->id);
  set_text(L, "argument", names_split(&title, name_length));
  set_text(L, "name", title.text);
  if (queue_of(core->queue)) set_text(L, "queue", queue_of(core->queue)->name);
  set_text(L, "state", core->running ? "running" : "waiting");
  set_count(L, "attempts", core->attempts);
  if (runtime_of(L)->loop.watched) set_seconds(L, "since", (double)core->since_ns);
  set_text(L, "doing", doing.text + (doing.text[0] == ',' ? 2 : doing.text[0] == ' '));
}

typedef struct selection {
  const char *text;
  int compared, count;
  bool is_cut_short;
  weir_task *tasks[MAX_SHOWN];
} selection;

static bool comes_before(const weir_task *a, const weir_task *b) {
  if (a->running != b->running) return a->running;
  return a->since_ns != b->since_ns ? a->since_ns < b->since_ns : a->id < b->id;
}

static bool matches(lua_State *L, selection *chosen, weir_task *core) {
  const queue *home = queue_of(core->queue);
  if (!*chosen->text || (home && strcasestr(home->name, chosen->text))) return true;
  if (++chosen->compared > MAX_COMPARED) {
    chosen->is_cut_short = true;
    return false;
  }
  label title = {0};
  read_title(&title, L, core);
  if (strcasestr(title.text, chosen->text)) return true;
  label doing = {0};
  dump_add_doing(&doing, L, core);
  return strcasestr(doing.text, chosen->text);
}

static void consider(lua_State *L, selection *chosen, weir_task *core) {
  if (chosen->count == MAX_SHOWN && !comes_before(core, chosen->tasks[MAX_SHOWN - 1])) return;
  if (core->unwatched || !matches(L, chosen, core)) return;
  int place = chosen->count < MAX_SHOWN ? chosen->count++ : MAX_SHOWN - 1;
  for (; place > 0 && comes_before(core, chosen->tasks[place - 1]); place--)
    chosen->tasks[place] = chosen->tasks[place - 1];
  chosen->tasks[place] = core;
}

static void consider_queue(lua_State *L, selection *chosen, weir_queue *core, bool running) {
  int64_t left = running ? core->running : core->unfinished - core->running;
  int passed = 0;
  weir_list_each (member, &core->tasks) {
    weir_task *each = weir_container_of(member, weir_task, link);
    if (left == 0) return;
    if (!each->running && ++passed > MAX_WAITING_PASSED) {
      chosen->is_cut_short |= running || *chosen->text;
      return;
    }
    if (each->running != running) continue;
    left--;
    consider(L, chosen, each);
  }
}

/* `queue_id` is 0 for all queues. */
static void consider_all(lua_State *L, selection *chosen, lua_Integer queue_id, bool running) {
  weir_list_each (link, &runtime_of(L)->loop.queues) {
    weir_queue *core = weir_container_of(link, weir_queue, link);
    bool is_wanted = queue_id == 0 || (queue_of(core) && queue_of(core)->id == queue_id);
    if (is_wanted) consider_queue(L, chosen, core, running);
  }
}

int task_list_build(lua_State *L) {
  selection chosen = {.text = luaL_checkstring(L, 1)};
  lua_Integer queue_id = luaL_optinteger(L, 2, 0);
  const char *state = luaL_optstring(L, 3, "");
  if (strcmp(state, "waiting") != 0) consider_all(L, &chosen, queue_id, true);
  if (strcmp(state, "running") != 0 && chosen.count < MAX_SHOWN)
    consider_all(L, &chosen, queue_id, false);
  lua_createtable(L, chosen.count, 0);
  for (int i = 0; i < chosen.count; i++) {
    weir_group *members = weir_task_group(chosen.tasks[i]);
    task_list_push_view(L, chosen.tasks[i]);
    if (members) set_text(L, "part_of", weir_container_of(members, group, core)->call);
    lua_rawseti(L, -2, i + 1);
  }
  lua_pushboolean(L, chosen.is_cut_short);
  return 2;
}
