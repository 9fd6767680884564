#include "inbox.h"

#include <pthread.h>

void inbox_init(inbox *self, weir_loop *loop) {
  *self = (inbox){.loop = loop, .reader = pthread_self(), .lock = PTHREAD_MUTEX_INITIALIZER};
  weir_list_init(&self->letters);
}

void inbox_post(inbox *self, letter *posted) {
  pthread_mutex_lock(&self->lock);
  if (!weir_list_linked(&posted->link)) weir_list_append(&self->letters, &posted->link);
  self->has_letters = true;
  uv_async_send(&self->loop->doorbell); /* under the lock, or the loop might have gone by now */
  pthread_mutex_unlock(&self->lock);
}

void inbox_withdraw(inbox *self, letter *posted) {
  pthread_mutex_lock(&self->lock);
  weir_list_remove(&posted->link);
  pthread_mutex_unlock(&self->lock);
}

/* Letters are opened without the lock: a module's cancel function may take one of its own. */
void inbox_deliver(inbox *self) {
  while (self->has_letters) {
    pthread_mutex_lock(&self->lock);
    weir_list *link = weir_list_shift(&self->letters);
    self->has_letters = !weir_list_empty(&self->letters);
    pthread_mutex_unlock(&self->lock);
    if (link) weir_owner(link, letter, link)->open(weir_owner(link, letter, link));
  }
}
