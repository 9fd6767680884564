#include "slab.h"

#include <assert.h>

#include "platform.h"

/* Blocks are cut a little at a time, so that a size that is rarely used touches little memory. */
enum { FIRST_BLOCK = 64, CUT_AT_ONCE = 2048 };

/* A small program never gets as far as the regions that are backed by huge pages. */
enum { SMALL_REGIONS = 2, PAGES_IN_REGION = WEIR_REGION_SIZE / WEIR_SLAB_PAGE };

void weir_slabs_init(weir_slabs *slabs) {
  *slabs = (weir_slabs){0};
  for (size_t i = 0; i <= WEIR_SLAB_MAX_BLOCK / WEIR_SLAB_GRAIN; i++) {
    slabs->current[i] = &slabs->none;
    weir_list_init(&slabs->with_room[i]);
  }
  weir_list_init(&slabs->idle);
  weir_list_init(&slabs->returned);
}

static weir_page *page_at(weir_list *link) { return weir_container_of(link, weir_page, link); }

static weir_page *find_empty_page(weir_slabs *slabs) {
  if (slabs->idle_bytes > 0) {
    slabs->idle_bytes -= WEIR_SLAB_PAGE;
    return page_at(weir_list_shift(&slabs->idle));
  }
  if (!weir_list_empty(&slabs->returned)) return page_at(weir_list_shift(&slabs->returned));
  if (slabs->pages_left == 0) {
    weir_page *region = weir_platform_map_region(slabs->regions >= SMALL_REGIONS);
    if (!region) return NULL;
    region->older_region = slabs->newest_region;
    slabs->newest_region = region;
    slabs->regions++;
    slabs->pages_left = PAGES_IN_REGION;
  }
  size_t position = PAGES_IN_REGION - slabs->pages_left--;
  return (weir_page *)(void *)((char *)slabs->newest_region + position * WEIR_SLAB_PAGE);
}

/* False if the page has been cut to its end. */
static bool cut(weir_page *page, size_t size) {
  if (!page->uncut) return false; /* it is `none` */
  const char *last = (char *)page + WEIR_SLAB_PAGE - size;
  const char *enough = page->uncut + CUT_AT_ONCE;
  void **link = &page->free;
  for (; page->uncut <= last && page->uncut < enough; page->uncut += size) {
    *link = page->uncut;
    link = *link;
  }
  *link = NULL;
  return page->free != NULL;
}

WEIR_OUT_OF_LINE void *weir_slabs_refill(weir_slabs *slabs, size_t size) {
  size_t size_class = size / WEIR_SLAB_GRAIN;
  weir_page *page = slabs->current[size_class];
  if (!cut(page, size)) {
    weir_list *with_room = weir_list_shift(&slabs->with_room[size_class]);
    page = with_room ? page_at(with_room) : find_empty_page(slabs);
    if (!page) return NULL;
    if (!with_room) {
      page->uncut = (char *)page + FIRST_BLOCK;
      cut(page, size);
    }
    slabs->current[size_class] = page;
  }
  void **block = page->free;
  assert(block);
  page->free = *block;
  page->used++;
  return block;
}

WEIR_OUT_OF_LINE void weir_slabs_relist_page(weir_slabs *slabs, weir_page *page, size_t size) {
  size_t size_class = size / WEIR_SLAB_GRAIN;
  if (page == slabs->current[size_class]) return;
  if (page->used > 0) {
    weir_list_append(&slabs->with_room[size_class], &page->link);
  } else {
    weir_list_remove(&page->link);
    weir_list_append(slabs->idle.next,
                     &page->link); /* it is likely to be in the cache, so reuse it first */
    slabs->idle_bytes += WEIR_SLAB_PAGE;
  }
}

void weir_slabs_trim(weir_slabs *slabs) {
  for (weir_list *link; (link = weir_list_shift(&slabs->idle));) {
    weir_list_append(&slabs->returned, link);
    weir_platform_discard((char *)page_at(link) + FIRST_BLOCK, WEIR_SLAB_PAGE - FIRST_BLOCK);
  }
  slabs->idle_bytes = 0;
}

void weir_slabs_close(weir_slabs *slabs) {
  for (weir_page *region; (region = slabs->newest_region);) {
    slabs->newest_region = region->older_region;
    weir_platform_unmap_region(region);
  }
  weir_slabs_init(slabs);
}
