/* The process's signals, delivered to one loop. Handlers only count; the loop acts. */
#ifndef WEIR_SIGNALS_H
#define WEIR_SIGNALS_H

#include "loop.h"

/* Catches SIGINT, SIGTERM, SIGUSR1 and SIGPIPE, and SIGHUP unless it is ignored, as under nohup.
 * A second SIGINT or SIGTERM that nobody listens for ends the process from inside the handler,
 * whatever the loop is doing. A second SIGHUP does not: a closed terminal often sends two. */
void weir_signals_open(weir_loop *loop);

/* Puts back the handlers that weir_signals_open has replaced. */
void weir_signals_close(void);

/* The next signal that has arrived and that nobody listens for, or 0. Listeners are woken. */
int weir_signals_take(void);

/* Caller-owned. While one is open, its signal has no other effect. */
struct weir_listener {
  weir_list link;
  weir_list waiters;
  int number;
  unsigned arrived; /* signals not yet handled; the owner counts it down */
};

/* Catches the signal `number` for the listener until `owner`, a task with options, has finished. */
void weir_listener_open(weir_listener *listener, int number, weir_task *owner);

/* For task.c: gives the signal its usual effect again, unless it has another listener. */
void weir_listener_close(weir_listener *listener);

#endif
