/* Keeps Lua values alive while only C refers to them. Holding, reading and dropping never allocate
 * and never raise, so they are safe in the engine's callbacks.
 *
 * The values are the user values of shelves: quicker to reach than a table's, never copied to grow,
 * and given up shelf by shelf after a burst. */
#ifndef BINDINGS_BASE_ANCHORS_H
#define BINDINGS_BASE_ANCHORS_H

#include <lua.h>
#include <stdint.h>

#include "engine/list.h"

enum { SHELF_SIZE = 128 };

/* A userdata on the desk. */
typedef struct shelf {
  weir_list link; /* among the roomy, unless it is full */
  int index;      /* on the desk */
  unsigned vacant_count;
  uint8_t vacant[SHELF_SIZE]; /* a stack of places */
} shelf;

/* A shelf's index times its size, plus the place on it. 0 is none. */
typedef unsigned anchor;

typedef struct anchors {
  /* Runs no code. Its stack begins with `reserved` values of the runtime's. The shelves follow;
   * where one has gone is the index of the next such gap. Above them is room for scratch work. */
  lua_State *desk;
  int first_gap; /* or 0 */
  weir_list roomy;
  size_t vacant_count;
} anchors;

/* Leaves a value on the stack that the caller must keep alive. May raise. */
void anchors_init(anchors *all, lua_State *L, int reserved);

void anchors_grow(anchors *all, lua_State *L);
void anchors_refile(anchors *all, shelf *emptier);

/* Makes sure of two places, for holds that follow with no allocation in between. May raise. */
static inline void anchors_reserve(anchors *all, lua_State *L) {
  if (all->vacant_count < 2) anchors_grow(all, L);
}

/* Anchors the value at `index`. */
static inline anchor anchor_hold(anchors *all, lua_State *L, int index) {
  shelf *first = weir_owner(all->roomy.next, shelf, link);
  int place = first->vacant[--first->vacant_count];
  if (first->vacant_count == 0) weir_list_remove(&first->link);
  all->vacant_count--;
  lua_pushvalue(L, index);
  lua_xmove(L, all->desk, 1);
  lua_setiuservalue(all->desk, first->index, place + 1);
  return (anchor)(first->index * SHELF_SIZE + place);
}

static inline void anchor_push(const anchors *all, lua_State *L, anchor held) {
  lua_getiuservalue(all->desk, (int)(held / SHELF_SIZE), (int)(held % SHELF_SIZE) + 1);
  lua_xmove(all->desk, L, 1);
}

/* Sets `*held` to 0. */
static inline void anchor_drop(anchors *all, anchor *held) {
  shelf *holder = lua_touserdata(all->desk, (int)(*held / SHELF_SIZE));
  uint8_t place = *held % SHELF_SIZE;
  *held = 0;
  lua_pushnil(all->desk);
  lua_setiuservalue(all->desk, holder->index, place + 1);
  holder->vacant[holder->vacant_count++] = place;
  all->vacant_count++;
  if (holder->vacant_count == 1 || holder->vacant_count == SHELF_SIZE) anchors_refile(all, holder);
}

#endif
