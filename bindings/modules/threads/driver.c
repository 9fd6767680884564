/* The C half of weir.threads. scripts/types/threads_driver.lua describes what it offers. */
#include <lauxlib.h>
#include <stdlib.h>

#include "../common/out_of_memory.h"
#include "pool.h"
#include "private.h"

static const char LABEL[] = "a thread";

static void cancel_call(void *data) {
  call *self = data;
  pthread_mutex_lock(&self->pool->lock);
  self->cancelled = true;
  if (self->list) {
    call_dequeue(self);
    weir_op_finish(self->op);
  } else if (self->server && self->server->current == self && self->server->remote) {
    weir_remote_cancel(self->server->remote);
  }
  pthread_mutex_unlock(&self->pool->lock);
}

static int call_release(lua_State *L) {
  call *self = lua_touserdata(L, 1);
  free(self->reply);
  self->reply = NULL;
  return 0;
}

static int refuse(lua_State *L, pool *home) {
  pthread_mutex_lock(&home->lock);
  bool failed_to_start = home->failed_to_start;
  pthread_mutex_unlock(&home->lock);
  lua_pushnil(L);
  lua_pushboolean(L, failed_to_start);
  return 2;
}

static int call_answered(lua_State *L) {
  call *self = lua_touserdata(L, -1);
  if (!self->reply) return refuse(L, self->pool);
  lua_pushlstring(L, self->reply, self->reply_length);
  free(self->reply);
  self->reply = NULL;
  return 1;
}

/* (pool, thread from 1 or nil for any, request) */
static int pool_call(lua_State *L) {
  pool *home = lua_touserdata(L, 1);
  int chosen = (int)lua_tointeger(L, 2);
  call *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (call){.pool = home};
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_setmetatable(L, -2);
  self->request = luaL_checklstring(L, 3, &self->request_length);
  self->op = weir_op_prepare(L);
  pthread_mutex_lock(&home->lock);
  bool refused = home->closing;
  if (!refused) call_enqueue(self, chosen ? &home->servers[chosen - 1].keyed : &home->shared);
  /* All idle ones look: one that is woken for this call may find a keyed one first. */
  for (int i = 0; i < home->started && !refused; i++) {
    if (!chosen || i == chosen - 1) server_wake(&home->servers[i]);
  }
  pthread_mutex_unlock(&home->lock);
  return refused ? refuse(L, home)
                 : weir_op_wait(L, self->op, LABEL, cancel_call, self, call_answered);
}

/* Returns whether `closer` is to wait. */
static bool begin_closing(pool *self, weir_op *closer) {
  pthread_mutex_lock(&self->lock);
  self->closing = true;
  for (int i = 0; i < self->started; i++) server_wake(&self->servers[i]);
  bool waits = closer && !self->closer && self->running > 0;
  if (waits) self->closer = closer;
  pthread_mutex_unlock(&self->lock);
  return waits;
}

/* No call is under way if nothing refers to the pool, so its threads end at once. */
static int pool_collect(lua_State *L) {
  pool *self = lua_touserdata(L, 1);
  begin_closing(self, NULL);
  for (; self->joined < self->started; self->joined++)
    pthread_join(self->servers[self->joined].thread, NULL);
  weir_refund(L, self->charged);
  self->charged = 0;
  if (self->has_unseen) {
    self->has_unseen = false;
    push_private(L, "weir.core", "count_thread_failure");
    lua_call(L, 0, 0);
  }
  return 0;
}

static void abort_calls(void *data) {
  pool *self = data;
  pthread_mutex_lock(&self->lock);
  calls_fail(&self->shared);
  for (server *each = self->servers; each < self->servers + self->started; each++) {
    calls_fail(&each->keyed);
    if (each->current) each->current->cancelled = true;
    if (each->remote) weir_remote_cancel(each->remote);
  }
  pthread_mutex_unlock(&self->lock);
}

/* (pool, whether to abort its calls) */
static int pool_close(lua_State *L) {
  pool *self = lua_touserdata(L, 1);
  bool aborts = lua_toboolean(L, 2);
  weir_op *op = aborts ? weir_op_prepare_cleanup(L) : weir_op_prepare(L);
  if (aborts) abort_calls(self);
  return begin_closing(self, op) ? weir_op_wait(L, op, LABEL, abort_calls, self, pool_collect) : 0;
}

/* (size, bytes for each thread, bytes to charge, setup) */
static int pool_new(lua_State *L) {
  int size = (int)luaL_checkinteger(L, 1);
  size_t charge = (size_t)luaL_checkinteger(L, 3);
  pool *self = lua_newuserdatauv(L, sizeof *self + (size_t)size * sizeof(server), 1);
  *self = (pool){.lock = PTHREAD_MUTEX_INITIALIZER};
  self->setup = luaL_checklstring(L, 4, &self->setup_length);
  snprintf(self->memory, sizeof self->memory, "--memory=%lld", luaL_checkinteger(L, 2));
  lua_pushvalue(L, 4);
  lua_setiuservalue(L, -2, 1);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_setmetatable(L, -2);
  if (!weir_charge(L, charge)) return raise_out_of_memory(L);
  self->charged = charge;

  pthread_mutex_lock(&self->lock);
  for (; self->started < size; self->started++, self->running++) {
    server *next = &self->servers[self->started];
    *next = (server){.pool = self};
    if (pthread_create(&next->thread, NULL, server_main, next) != 0) break;
  }
  pthread_mutex_unlock(&self->lock);
  return self->started == size;
}

WEIR_API int luaopen_weir_driver_threads(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"call", pool_call}, {"close", pool_close}, {"__gc", pool_collect}, {NULL, NULL}};
  static const luaL_Reg call_metamethods[] = {{"__gc", call_release}, {NULL, NULL}};
  lua_newtable(L);
  lua_newtable(L);
  luaL_newlib(L, call_metamethods);
  luaL_setfuncs(L, methods, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_pushcclosure(L, pool_new, 1);
  lua_setfield(L, -2, "pool");
  return 1;
}
