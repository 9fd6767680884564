#include "anchors.h"

#include "no_memory.h"

/* Empty pages are kept up to this many slots, which a full queue of the default size needs. */
enum { SPARE_SLOTS = 2048 };

static void reserve_stack(anchors *all, lua_State *L, int count) {
  if (!lua_checkstack(all->ref_table, count + LUA_MINSTACK)) memory_raise(L);
}

void anchors_init(anchors *all, lua_State *L, int reserved) {
  *all = (anchors){.ref_table = lua_newthread(L)};
  weir_list_init(&all->with_room);
  reserve_stack(all, L, reserved);
  lua_settop(all->ref_table, reserved);
}

WEIR_OUT_OF_LINE void anchors_grow(anchors *all, lua_State *L) {
  anchor_page *added = lua_newuserdatauv(L, sizeof *added, ANCHOR_PAGE_SIZE);
  reserve_stack(all, L, 1);
  *added = (anchor_page){.index = all->first_gap, .free_count = ANCHOR_PAGE_SIZE};
  for (int place = 0; place < ANCHOR_PAGE_SIZE; place++) added->free_slots[place] = (uint8_t)place;
  lua_xmove(L, all->ref_table, 1);
  if (added->index) {
    all->first_gap = (int)lua_tointeger(all->ref_table, added->index);
    lua_replace(all->ref_table, added->index);
  } else {
    added->index = lua_gettop(all->ref_table);
  }
  weir_list_append(&all->with_room, &added->link);
  all->free_count += ANCHOR_PAGE_SIZE;
}

WEIR_OUT_OF_LINE void anchors_relist_page(anchors *all, anchor_page *page) {
  if (page->free_count == 1) {
    weir_list_append(&all->with_room, &page->link);
  } else if (all->free_count > SPARE_SLOTS) {
    weir_list_remove(&page->link);
    all->free_count -= ANCHOR_PAGE_SIZE;
    lua_pushinteger(all->ref_table, all->first_gap);
    all->first_gap = page->index;
    lua_replace(all->ref_table, page->index);
  }
}
