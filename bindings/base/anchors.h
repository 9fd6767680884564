/* Keeps Lua values alive while only C refers to them. Anchoring, reading and dropping never
 * allocate and never raise, so they are safe in the engine's callbacks.
 *
 * The values lie on the stacks of coroutines that run no code, called pages. Lua's API reaches a
 * stack faster than a table and needs no write barrier for it. Pages are never copied to grow, and
 * are freed one by one after a burst. */
#ifndef BINDINGS_BASE_ANCHORS_H
#define BINDINGS_BASE_ANCHORS_H

#include <lua.h>
#include <stdint.h>

#include "engine/list.h"

enum { ANCHOR_PAGE_SIZE = 128 };

/* A page's stack has a nil, then the slots, then room for this many values of scratch work. */
enum { ANCHOR_NIL = 1, ANCHOR_FIRST_SLOT, ANCHOR_SCRATCH = 12 };

/* A userdata in the reference table. Its user value is the coroutine. */
typedef struct anchor_page {
  weir_list link; /* among the pages with room, unless it is full */
  lua_State *values;
  int index;                       /* in the reference table */
  unsigned top;                    /* slots on the stack, in use or not */
  unsigned count;                  /* slots in use */
  uint8_t holes[ANCHOR_PAGE_SIZE]; /* a stack of the `top - count` others */
} anchor_page;

/* A page's index times ANCHOR_PAGE_SIZE, plus the slot in that page. 0 is none. */
typedef unsigned anchor;

typedef struct anchors {
  /* A coroutine that runs no code: its stack is the table. The shared values come first, then
   * the pages. A freed page leaves a gap, which holds the index of the next gap. Above the pages
   * is room for scratch work. */
  lua_State *ref_table;
  anchor_page **pages; /* by index; a userdata, which is at `directory` in the table */
  int directory, directory_size;
  int first_gap;       /* or 0 */
  weir_list with_room; /* empty pages first, since they are the quickest to fill */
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
  /* With this much to spare, a steady flow of tasks empties a page before it needs that again. */
  if (all->free_count < (size_t)2 * ANCHOR_PAGE_SIZE) anchors_grow(all, L);
}

/* Anchors the value at `index`, in a slot that anchors_reserve has made sure of. */
static inline anchor anchor_new(anchors *all, lua_State *L, int index) {
  anchor_page *first = weir_container_of(all->with_room.next, anchor_page, link);
  lua_pushvalue(L, index);
  lua_xmove(L, first->values, 1);
  unsigned slot = first->top;
  if (slot < ANCHOR_PAGE_SIZE) {
    first->top++;
  } else {
    slot = first->holes[first->top - first->count - 1];
    lua_replace(first->values, ANCHOR_FIRST_SLOT + (int)slot);
  }
  if (++first->count == ANCHOR_PAGE_SIZE) weir_list_remove(&first->link);
  all->free_count--;
  return (anchor)first->index * ANCHOR_PAGE_SIZE + slot;
}

/* The stack that the anchored value is on. Whatever is pushed there must be popped again before
 * anything else can run. */
static inline lua_State *anchor_stack(const anchors *all, anchor held) {
  return all->pages[held / ANCHOR_PAGE_SIZE]->values;
}

/* The index of the anchored value on that stack. */
static inline int anchor_index(anchor held) {
  return ANCHOR_FIRST_SLOT + (int)(held % ANCHOR_PAGE_SIZE);
}

/* Pushes the anchored value. */
static inline void anchor_push(const anchors *all, lua_State *L, anchor held) {
  lua_State *values = anchor_stack(all, held);
  lua_pushvalue(values, anchor_index(held));
  lua_xmove(values, L, 1);
}

/* Lets the value be collected, and sets `*held` to 0. */
static inline void anchor_drop(anchors *all, anchor *held) {
  anchor dropped = *held;
  anchor_page *page = all->pages[dropped / ANCHOR_PAGE_SIZE];
  *held = 0;
  page->holes[page->top - page->count--] = (uint8_t)(dropped % ANCHOR_PAGE_SIZE);
  all->free_count++;
  lua_copy(page->values, ANCHOR_NIL, anchor_index(dropped));
  if (page->count == 0 || page->count == ANCHOR_PAGE_SIZE - 1) anchors_relist_page(all, page);
}

#endif
