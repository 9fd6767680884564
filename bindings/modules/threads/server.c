/* A pool's threads. Each runs threads/serve.lua, with a port through which it serves calls. */
#include <assert.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "private.h"

void call_enqueue(call *self, call_list *list) {
  self->list = list;
  self->prev = list->last;
  *(list->last ? &list->last->next : &list->first) = self;
  list->last = self;
}

void call_dequeue(call *self) {
  assert(self->list);
  *(self->prev ? &self->prev->next : &self->list->first) = self->next;
  *(self->next ? &self->next->prev : &self->list->last) = self->prev;
  self->list = NULL;
}

void server_wake(server *self) {
  if (self->idle) weir_op_finish(self->idle);
  self->idle = NULL;
}

static server *server_of(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(1)); }

static void stop_idling(void *data) {
  server *self = data;
  pthread_mutex_lock(&self->pool->lock);
  server_wake(self);
  pthread_mutex_unlock(&self->pool->lock);
}

/* Waits for a call and returns true, or nothing once the pool is closed and has none left.
 */
static int port_take(lua_State *L) {
  server *self = server_of(L);
  pool *home = self->pool;
  weir_op *op = weir_op_prepare(L);
  pthread_mutex_lock(&home->lock);
  self->serves = true;
  call *taken = self->current = self->keyed.first ? self->keyed.first : home->shared.first;
  bool idles = !taken && !home->closing;
  if (taken) {
    call_dequeue(taken);
    taken->server = self;
  }
  if (idles) self->idle = op;
  pthread_mutex_unlock(&home->lock);
  if (idles) return weir_op_wait(L, op, "a call", stop_idling, self, port_take);
  lua_pushboolean(L, true);
  return taken != NULL;
}

/* Returns the request. From now on, cancelling the call cancels the running task. */
static int port_begin(lua_State *L) {
  server *self = server_of(L);
  weir_remote *remote = weir_remote_open(L);
  pthread_mutex_lock(&self->pool->lock);
  self->remote = remote;
  if (self->current->cancelled) weir_remote_cancel(remote);
  pthread_mutex_unlock(&self->pool->lock);
  lua_pushlstring(L, self->current->request, self->current->request_length);
  return 1;
}

static int port_end(lua_State *L) {
  server *self = server_of(L);
  pthread_mutex_lock(&self->pool->lock);
  if (self->remote) weir_remote_close(self->remote);
  self->remote = NULL;
  pthread_mutex_unlock(&self->pool->lock);
  return 0;
}

/* (bytes) */
static int port_reply(lua_State *L) {
  server *self = server_of(L);
  size_t length = 0;
  const char *bytes = luaL_checklstring(L, 1, &length);
  char *reply = malloc(length + 1);
  if (reply) memcpy(reply, bytes, length);
  pthread_mutex_lock(&self->pool->lock);
  self->current->reply = reply;
  self->current->reply_length = length;
  weir_op_finish(self->current->op);
  self->current = NULL;
  pthread_mutex_unlock(&self->pool->lock);
  return 0;
}

static int port_note_unseen(lua_State *L) {
  pool *home = server_of(L)->pool;
  pthread_mutex_lock(&home->lock);
  home->has_unseen = true;
  pthread_mutex_unlock(&home->lock);
  return 0;
}

/* Returns the main task's function, its port and the pool's setup. */
static int load(lua_State *L) {
  static const luaL_Reg port[] = {
      {"take", port_take}, {"begin", port_begin}, {"finish", port_end},
      {"__gc", port_end},  {"reply", port_reply}, {"note_unseen", port_note_unseen},
      {NULL, NULL},
  };
  const pool *home = ((server *)lua_touserdata(L, 1))->pool;
  push_private(L, "weir.threads.serve", "serve");
  lua_newtable(L);
  lua_pushvalue(L, 1);
  luaL_setfuncs(L, port, 1);
  lua_pushvalue(L, -1);
  lua_setmetatable(L, -2);
  lua_pushlstring(L, home->setup, home->setup_length);
  return 3;
}

void calls_fail(call_list *list) {
  for (call *each; (each = list->first);) {
    call_dequeue(each);
    weir_op_finish(each->op);
  }
}

void *server_main(void *data) {
  server *self = data;
  pool *home = self->pool;
  const char *const options[] = {home->memory, NULL};
  int status = weir_run(options, load, self);

  /* If it has ended early, as by os.exit, no call may be left waiting for it. */
  pthread_mutex_lock(&home->lock);
  home->has_unseen |= status != 0 && self->serves && !self->current; /* it has lost output */
  if (self->current) weir_op_finish(self->current->op);
  self->current = NULL;
  calls_fail(&self->keyed);
  home->closing = true;
  home->failed_to_start |= !self->serves;
  for (int i = 0; i < home->started; i++) server_wake(&home->servers[i]);
  if (--home->running == 0) calls_fail(&home->shared);
  if (home->running == 0 && home->closer) weir_op_finish(home->closer);
  pthread_mutex_unlock(&home->lock);
  return NULL;
}
