/* Cancelling a task from another thread, as weir.h describes it. */
#include "bindings/base/no_memory.h"
#include "task.h"

struct weir_remote {
  inbox_message message;
  runtime *rt;
  weir_task *task;
  anchor anchor; /* of the task, which may end first */
};

static void cancel(inbox_message *posted) {
  weir_task_cancel(weir_container_of(posted, weir_remote, message)->task, WEIR_REASON_CANCELLED);
}

weir_remote *weir_remote_open(lua_State *L) {
  runtime *rt = runtime_of(L);
  anchors_reserve(&rt->anchors, L);
  task_current(L);
  weir_remote *self = weir_budget_alloc(&rt->loop.budget, sizeof *self);
  if (!self) {
    memory_raise(L);
    return NULL;
  }
  *self = (weir_remote){
      {.deliver = cancel}, rt, lua_touserdata(L, -1), anchor_new(&rt->anchors, L, -1)};
  lua_pop(L, 1);
  return self;
}

void weir_remote_cancel(weir_remote *remote) { inbox_post(&remote->rt->inbox, &remote->message); }

void weir_remote_close(weir_remote *remote) {
  runtime *rt = remote->rt;
  inbox_withdraw(&rt->inbox, &remote->message);
  anchor_drop(&rt->anchors, &remote->anchor);
  weir_budget_free(&rt->loop.budget, remote, sizeof *remote);
}
