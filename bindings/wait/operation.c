/* The waits of C modules, as weir.h describes them. An operation is its task's runner. */
#include <assert.h>
#include <stdatomic.h>

#include "bindings/base/no_memory.h"
#include "engine/cost.h"
#include "engine/lend.h"
#include "wait.h"

const char weir_api_version_1 = 0;
const char weir_api_version_2 = 0;

static runner *runner_behind(weir_op *op) { return (runner *)op; }

static weir_op *prepare(runner *self, bool is_cleanup) {
  self->op_finished = false;
  self->op_is_cleanup = is_cleanup;
  return (weir_op *)self;
}

struct uv_loop_s *weir_uv_loop(lua_State *L) {
  return &runtime_of(L)->loop.uv;
}

weir_op *weir_op_prepare(lua_State *L) { return prepare(wait_check(L), false); }

weir_op *weir_op_prepare_cleanup(lua_State *L) {
  return wait_is_possible(L) ? prepare(runtime_of(L)->current, true) : NULL;
}

static void on_abort(weir_fiber *fiber) {
  const runner *self = runner_of(fiber);
  if (self->op_cancel) self->op_cancel(fiber->wait.subject);
}

static int on_resumed(lua_State *L, int status, lua_KContext unused) {
  (void)status;
  (void)unused;
  const runner *self = runtime_of(L)->current;
  if (!self->op_is_cleanup) wait_end(L);
  return self->op_continuation(L);
}

int weir_op_wait(lua_State *L, weir_op *op, const char *label, weir_cancel_fn *cancel, void *data,
                 lua_CFunction continuation) {
  runner *self = runner_behind(op);
  weir_fiber *fiber = &self->fiber;
  self->op_cancel = cancel;
  self->op_continuation = continuation;
  if (self->op_finished) return on_resumed(L, LUA_OK, 0);
  weir_fiber_park(fiber, WEIR_WAIT_OPERATION, label, NULL);
  fiber->wait.subject = data;
  fiber->wait.abort = on_abort;
  fiber->wait.shielded = self->op_is_cleanup;
  if (fiber->scope->cancelled) weir_fiber_interrupt(fiber);
  return lua_yieldk(L, 0, 0, on_resumed);
}

static void finish(runner *self) {
  assert(!self->op_finished);
  self->op_finished = true;
  if (weir_fiber_parked(&self->fiber)) weir_fiber_wake(&self->fiber);
}

static void finish_from_inbox(inbox_message *posted) {
  finish(weir_container_of(posted, runner, op_message));
}

void weir_op_finish(weir_op *op) {
  runner *self = runner_behind(op);
  inbox *home = &runtime_of_loop(self->fiber.loop)->inbox;
  if (pthread_equal(pthread_self(), home->reader)) {
    finish(self);
  } else {
    self->op_message.deliver = finish_from_inbox;
    inbox_post(home, &self->op_message);
  }
}

static_assert((int)WEIR_STAGE_ARRIVED == (int)WEIR_REQUEST_ARRIVED, "the two lists agree");

void weir_note_request(weir_op *op, weir_stage stage) {
  weir_task *requester = runner_behind(op)->fiber.task;
  if (requester) weir_cost_note_request(weir_task_owner(requester), (weir_request_stage)stage);
}

bool weir_charge(lua_State *L, size_t size) {
  return weir_budget_charge(&runtime_of(L)->loop.budget, size);
}

void weir_refund(lua_State *L, size_t size) {
  weir_budget_refund(&runtime_of(L)->loop.budget, size);
}

typedef struct pool_work {
  uv_work_t request;
  weir_op *op;
  void (*work)(void *data);
  atomic_bool cancelled;
} pool_work;

static _Thread_local pool_work *work_of_this_thread;

static void run_work(uv_work_t *request) {
  work_of_this_thread = weir_container_of(request, pool_work, request);
  work_of_this_thread->work(request->data);
  work_of_this_thread = NULL;
}

bool weir_work_cancelled(void) { return work_of_this_thread && work_of_this_thread->cancelled; }

static void end_work(uv_work_t *request, int status) {
  (void)status;
  pool_work *self = weir_container_of(request, pool_work, request);
  weir_op_finish(self->op);
  weir_budget_free(&runner_behind(self->op)->fiber.loop->budget, self, sizeof *self);
}

static void cancel_work(void *data) {
  pool_work *self = data;
  self->cancelled = true;
  uv_cancel((uv_req_t *)&self->request);
}

int weir_work(lua_State *L, const char *label, void (*work)(void *data), void *data,
              lua_CFunction continuation) {
  weir_loop *loop = &runtime_of(L)->loop;
  weir_op *op = weir_op_prepare(L);
  pool_work *self = weir_budget_alloc(&loop->budget, sizeof *self);
  if (!self) return memory_raise(L);
  *self = (pool_work){.request.data = data, .op = op, .work = work};
  uv_queue_work(&loop->uv, &self->request, run_work, end_work);
  return weir_op_wait(L, op, label, cancel_work, self, continuation);
}
