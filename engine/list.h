/* Intrusive circular lists: joining and leaving never allocate. */
#ifndef WEIR_LIST_H
#define WEIR_LIST_H

#include <stdbool.h>
#include <stddef.h>

#include "hints.h"

/* The struct of `type` whose `field` is at `pointer`. */
#define weir_container_of(pointer, type, field) \
  ((type *)(void *)((char *)(pointer)-offsetof(type, field)))

/* A head, after weir_list_init, or a link. A zeroed link is in no list. */
typedef struct weir_list {
  struct weir_list *next, *prev;
} weir_list;

/* Loops over the links of a list. The body must not change the list. */
#define weir_list_each(link, head) \
  for (weir_list * (link) = (head)->next; (link) != (head); (link) = (link)->next)

/* Makes `head` an empty list. */
static inline void weir_list_init(weir_list *head) { head->next = head->prev = head; }

/* Whether the list has no link. */
static inline bool weir_list_empty(const weir_list *head) { return head->next == head; }

/* Whether `link` is in a list. */
static inline bool weir_list_linked(const weir_list *link) { return link->next != NULL; }

/* Puts `link` before `place`. Before a head is the end of its list. */
static inline void weir_list_append(weir_list *place, weir_list *link) {
  link->next = place;
  link->prev = place->prev;
  place->prev->next = link;
  place->prev = link;
}

/* Takes `link` out of its list, if it is in one. */
static inline void weir_list_remove(weir_list *link) {
  if (!link->next) return;
  link->prev->next = link->next;
  link->next->prev = link->prev;
  link->next = NULL;
}

/* Takes `link` out of its list, if it is in one, and puts it before `place`. */
static inline void weir_list_move(weir_list *place, weir_list *link) {
  if (link->next) {
    link->prev->next = link->next;
    link->next->prev = link->prev;
  }
  weir_list_append(place, link);
}

/* Removes and returns the first link, or NULL. */
static inline weir_list *weir_list_shift(weir_list *head) {
  weir_list *first = head->next;
  if (first == head) return NULL;
  head->next = first->next;
  head->next->prev = head;
  first->next = NULL;
  return first;
}

/* Visits each link once, in order. `visit` may remove any link, or add new ones. */
static inline void weir_list_visit(weir_list *head, void (*visit)(weir_list *link)) {
  if (weir_list_empty(head)) return;
  weir_list unvisited = *head;
  unvisited.next->prev = unvisited.prev->next = &unvisited;
  weir_list_init(head);
  for (weir_list *link; (link = weir_list_shift(&unvisited));) {
    weir_list_append(head, link);
    visit(link);
  }
}

#endif
