#include "anchors.h"

#include <string.h>

enum { FEWEST_SLOTS = 32, NEVER_SHRUNK = 4096 };

static int held_count(const anchors *all) { return all->capacity - all->vacant_count; }

/* The table is only ever replaced whole: within its array part, a store cannot allocate. */
static void resize(anchors *all, lua_State *L, int capacity) {
  size_t owners_size = ((size_t)capacity + 1) * sizeof(int *);
  lua_createtable(L, capacity, 0);
  int **owners = lua_newuserdatauv(L, owners_size + (size_t)capacity * sizeof(int), 0);
  if (held_count(all) > capacity) { /* finalizers have just run, and may have pushed tasks */
    lua_pop(L, 2);
    return;
  }
  memset(owners, 0, owners_size);
  int count = 0;
  for (int slot = 1; slot <= all->capacity; slot++) {
    if (!all->owners[slot]) continue;
    owners[++count] = all->owners[slot];
    *owners[count] = count;
    anchor_push(all, L, slot);
    lua_rawseti(L, -3, count);
  }
  all->owners = owners;
  all->vacant = (int *)(owners + capacity + 1);
  all->capacity = capacity;
  all->vacant_count = 0;
  for (int slot = capacity; slot > count; slot--) all->vacant[all->vacant_count++] = slot;
  lua_settop(all->desk, 0);
  lua_xmove(L, all->desk, 2);
}

void anchors_init(anchors *all, lua_State *L) {
  *all = (anchors){.desk = lua_newthread(L)};
  resize(all, L, FEWEST_SLOTS);
}

void anchors_grow(anchors *all, lua_State *L) {
  while (all->vacant_count < 2) resize(all, L, 2 * all->capacity);
}

bool anchors_oversized(const anchors *all) {
  return all->capacity > NEVER_SHRUNK && held_count(all) < all->capacity / 8;
}

void anchors_shrink(anchors *all, lua_State *L) {
  resize(all, L, 2 * held_count(all) + FEWEST_SLOTS);
}
