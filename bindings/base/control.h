/* weir_control: what an embedding program shares with its run. weir.h has the public calls. */
#ifndef BINDINGS_BASE_CONTROL_H
#define BINDINGS_BASE_CONTROL_H

#include <stdatomic.h>

#include "runtime.h"

struct weir_control {
  weir_loop *_Atomic loop; /* of the run that is under way, or NULL */
  atomic_int wakers;       /* calls of weir_control_drain that may be using `loop` */
  atomic_bool wants_drain;
  weir_failure_fn *on_failure; /* or NULL */
  void *failure_data;
};

/* Lets other threads wake this loop. False if the control is in use by another run. */
bool control_attach(weir_control *self, weir_loop *loop);

/* Returns once no thread can touch the loop any more. */
void control_detach(weir_control *self);

#endif
