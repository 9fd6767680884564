#include "anchors.h"

#include <string.h>

#include "no_memory.h"

/* Empty pages are kept up to this many slots, which a full queue of the default size needs. */
enum { SPARE_SLOTS = 2048 };

static void reserve_stack(anchors *all, lua_State *L, int count) {
  if (!lua_checkstack(all->ref_table, count + LUA_MINSTACK)) memory_raise(L);
}

void anchors_init(anchors *all, lua_State *L, int reserved) {
  *all = (anchors){.ref_table = lua_newthread(L)};
  weir_list_init(&all->with_room);
  all->directory = reserved + 1;
  reserve_stack(all, L, all->directory);
  lua_settop(all->ref_table, all->directory);
}

/* A finalizer that runs during the allocation may add pages too. */
static void reserve_directory(anchors *all, lua_State *L) {
  while (all->directory_size <= lua_gettop(all->ref_table) + 1) {
    int size = 2 * lua_gettop(all->ref_table);
    anchor_page **pages = lua_newuserdatauv(L, (size_t)size * sizeof(anchor_page *), 0);
    if (size <= all->directory_size) {
      lua_pop(L, 1);
      continue;
    }
    if (all->pages) memcpy(pages, all->pages, (size_t)all->directory_size * sizeof(anchor_page *));
    all->pages = pages;
    all->directory_size = size;
    lua_xmove(L, all->ref_table, 1);
    lua_replace(all->ref_table, all->directory);
  }
}

WEIR_RARE void anchors_grow(anchors *all, lua_State *L) {
  anchor_page *added = lua_newuserdatauv(L, sizeof *added, 1);
  lua_State *values = lua_newthread(L);
  lua_setiuservalue(L, -2, 1);
  if (!lua_checkstack(values, ANCHOR_NIL + ANCHOR_PAGE_SIZE + ANCHOR_SCRATCH)) memory_raise(L);
  lua_pushnil(values);
  reserve_directory(all, L);
  reserve_stack(all, L, 1);
  *added = (anchor_page){.values = values, .index = all->first_gap};
  lua_xmove(L, all->ref_table, 1);
  if (added->index) {
    all->first_gap = (int)lua_tointeger(all->ref_table, added->index);
    lua_replace(all->ref_table, added->index);
  } else {
    added->index = lua_gettop(all->ref_table);
  }
  all->pages[added->index] = added;
  weir_list_append(all->with_room.next, &added->link);
  all->free_count += ANCHOR_PAGE_SIZE;
}

WEIR_OUT_OF_LINE void anchors_relist_page(anchors *all, anchor_page *page) {
  if (page->count > 0) {
    weir_list_append(&all->with_room, &page->link);
    return;
  }
  weir_list_remove(&page->link);
  if (all->free_count <= SPARE_SLOTS) {
    page->top = 0;
    lua_settop(page->values, ANCHOR_NIL);
    weir_list_append(all->with_room.next, &page->link);
  } else {
    all->free_count -= ANCHOR_PAGE_SIZE;
    lua_pushinteger(all->ref_table, all->first_gap);
    all->first_gap = page->index;
    lua_replace(all->ref_table, page->index);
  }
}
