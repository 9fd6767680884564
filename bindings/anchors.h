/* Keeps Lua values alive while only C refers to them. Holding, reading and dropping never allocate
 * and never raise, so they are safe in the engine's callbacks. */
#ifndef BINDINGS_ANCHORS_H
#define BINDINGS_ANCHORS_H

#include <lua.h>
#include <stdbool.h>

typedef struct anchors {
  lua_State *desk; /* runs no code; its stack is the table of values, then the C arrays' userdata */
  int **owners;    /* by slot: where its holder keeps the number, which changes on a resize */
  int *vacant;     /* a stack of slots */
  int capacity, vacant_count;
} anchors;

/* Leaves a value on the stack that the caller must keep alive. May raise. */
void anchors_init(anchors *all, lua_State *L);

/* These two may raise. */
void anchors_grow(anchors *all, lua_State *L);
void anchors_shrink(anchors *all, lua_State *L);

/* Whether a burst has left most slots unused. */
bool anchors_oversized(const anchors *all);

/* Makes sure of two slots, for holds that follow with no allocation in between. May raise. */
static inline void anchors_reserve(anchors *all, lua_State *L) {
  if (all->vacant_count < 2) anchors_grow(all, L);
}

/* Anchors the value at `index`. `*slot`, which must not move, is not 0 until the drop. */
static inline void anchor_hold(anchors *all, lua_State *L, int index, int *slot) {
  *slot = all->vacant[--all->vacant_count];
  all->owners[*slot] = slot;
  lua_pushvalue(L, index);
  lua_xmove(L, all->desk, 1);
  lua_rawseti(all->desk, 1, *slot);
}

static inline void anchor_push(const anchors *all, lua_State *L, int slot) {
  lua_rawgeti(all->desk, 1, slot);
  lua_xmove(all->desk, L, 1);
}

static inline void anchor_drop(anchors *all, int *slot) {
  lua_pushnil(all->desk);
  lua_rawseti(all->desk, 1, *slot);
  all->owners[*slot] = NULL;
  all->vacant[all->vacant_count++] = *slot;
  *slot = 0;
}

#endif
