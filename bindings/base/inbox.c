#include "inbox.h"

#include <pthread.h>

void inbox_init(inbox *self, weir_loop *loop) {
  *self = (inbox){.loop = loop, .reader = pthread_self(), .lock = PTHREAD_MUTEX_INITIALIZER};
  weir_list_init(&self->messages);
}

void inbox_post(inbox *self, inbox_message *posted) {
  pthread_mutex_lock(&self->lock);
  if (!weir_list_linked(&posted->link)) weir_list_append(&self->messages, &posted->link);
  self->has_messages = true;
  uv_async_send(&self->loop->wakeup); /* under the lock, or the loop might have gone by now */
  pthread_mutex_unlock(&self->lock);
}

void inbox_withdraw(inbox *self, inbox_message *posted) {
  pthread_mutex_lock(&self->lock);
  weir_list_remove(&posted->link);
  pthread_mutex_unlock(&self->lock);
}

/* Messages are delivered without the lock: a module's cancel function may take one of its own. */
void inbox_deliver(inbox *self) {
  while (self->has_messages) {
    pthread_mutex_lock(&self->lock);
    weir_list *link = weir_list_shift(&self->messages);
    self->has_messages = !weir_list_empty(&self->messages);
    pthread_mutex_unlock(&self->lock);
    if (link)
      weir_container_of(link, inbox_message, link)
          ->deliver(weir_container_of(link, inbox_message, link));
  }
}
