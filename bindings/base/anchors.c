#include "anchors.h"

#include "no_memory.h"

/* Empty shelves are kept up to this many places, which a full queue of the default size needs. */
enum { SPARE_PLACES = 2048 };

static void reserve_desk(anchors *all, lua_State *L, int count) {
  if (!lua_checkstack(all->desk, count + LUA_MINSTACK)) memory_raise(L);
}

void anchors_init(anchors *all, lua_State *L, int reserved) {
  *all = (anchors){.desk = lua_newthread(L)};
  weir_list_init(&all->roomy);
  reserve_desk(all, L, reserved);
  lua_settop(all->desk, reserved);
}

WEIR_OUT_OF_LINE void anchors_grow(anchors *all, lua_State *L) {
  shelf *added = lua_newuserdatauv(L, sizeof *added, SHELF_SIZE);
  reserve_desk(all, L, 1);
  *added = (shelf){.index = all->first_gap, .vacant_count = SHELF_SIZE};
  for (int place = 0; place < SHELF_SIZE; place++) added->vacant[place] = (uint8_t)place;
  lua_xmove(L, all->desk, 1);
  if (added->index) {
    all->first_gap = (int)lua_tointeger(all->desk, added->index);
    lua_replace(all->desk, added->index);
  } else {
    added->index = lua_gettop(all->desk);
  }
  weir_list_append(&all->roomy, &added->link);
  all->vacant_count += SHELF_SIZE;
}

WEIR_OUT_OF_LINE void anchors_refile(anchors *all, shelf *emptier) {
  if (emptier->vacant_count == 1) {
    weir_list_append(&all->roomy, &emptier->link);
  } else if (all->vacant_count > SPARE_PLACES) {
    weir_list_remove(&emptier->link);
    all->vacant_count -= SHELF_SIZE;
    lua_pushinteger(all->desk, all->first_gap);
    all->first_gap = emptier->index;
    lua_replace(all->desk, emptier->index);
  }
}
