/* Keeps Lua values alive while only C refers to them. Anchoring, reading and dropping never
 * allocate and never raise, so they are safe in the engine's callbacks.
 *
 * The values are the user values of pages in a reference table. They are quicker to reach than a
 * Lua table's, are never copied to grow, and are freed page by page after a burst. */
#ifndef BINDINGS_BASE_ANCHORS_H
#define BINDINGS_BASE_ANCHORS_H

#include <lua.h>
#include <stdint.h>

#include "engine/list.h"

enum { ANCHOR_PAGE_SIZE = 128 };

/* A userdata in the reference table. Its user values are the anchored values. */
typedef struct anchor_page {
  weir_list link; /* among the pages with room, unless it is full */
  int index;      /* in the reference table */
  unsigned free_count;
  uint8_t free_slots[ANCHOR_PAGE_SIZE]; /* a stack */
} anchor_page;

/* A page's index times ANCHOR_PAGE_SIZE, plus the slot in that page. 0 is none. */
typedef unsigned anchor;

typedef struct anchors {
  /* A coroutine that runs no code: its stack is the table. The shared values come first, then
   * the pages. A freed page leaves a gap, which holds the index of the next gap. Above the pages
   * is room for scratch work. */
  lua_State *ref_table;
  int first_gap; /* or 0 */
  weir_list with_room;
  size_t free_count;
} anchors;

/* Makes the reference table, with `reserved` places for shared values. Leaves a value on the
 * stack that the caller must keep alive. May raise. */
void anchors_init(anchors *all, lua_State *L, int reserved);

/* The slow path of anchors_reserve: adds a page. May raise. */
void anchors_grow(anchors *all, lua_State *L);

/* The slow path of anchor_drop, for a page that was full or is now empty. */
void anchors_relist_page(anchors *all, anchor_page *page);

/* Makes sure of two free slots, for calls of anchor_new that follow with no allocation in
 * between. May raise. */
static inline void anchors_reserve(anchors *all, lua_State *L) {
  if (all->free_count < 2) anchors_grow(all, L);
}

/* Anchors the value at `index`, in a slot that anchors_reserve has made sure of. */
static inline anchor anchor_new(anchors *all, lua_State *L, int index) {
  anchor_page *first = weir_container_of(all->with_room.next, anchor_page, link);
  int place = first->free_slots[--first->free_count];
  if (first->free_count == 0) weir_list_remove(&first->link);
  all->free_count--;
  lua_pushvalue(L, index);
  lua_xmove(L, all->ref_table, 1);
  lua_setiuservalue(all->ref_table, first->index, place + 1);
  return (anchor)(first->index * ANCHOR_PAGE_SIZE + place);
}

/* Pushes the anchored value. */
static inline void anchor_push(const anchors *all, lua_State *L, anchor held) {
  lua_getiuservalue(all->ref_table, (int)(held / ANCHOR_PAGE_SIZE),
                    (int)(held % ANCHOR_PAGE_SIZE) + 1);
  lua_xmove(all->ref_table, L, 1);
}

/* Lets the value be collected, and sets `*held` to 0. */
static inline void anchor_drop(anchors *all, anchor *held) {
  anchor_page *holder = lua_touserdata(all->ref_table, (int)(*held / ANCHOR_PAGE_SIZE));
  uint8_t place = *held % ANCHOR_PAGE_SIZE;
  *held = 0;
  lua_pushnil(all->ref_table);
  lua_setiuservalue(all->ref_table, holder->index, place + 1);
  holder->free_slots[holder->free_count++] = place;
  all->free_count++;
  if (holder->free_count == 1 || holder->free_count == ANCHOR_PAGE_SIZE)
    anchors_relist_page(all, holder);
}

#endif
