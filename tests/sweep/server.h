#ifndef SWEEP_SERVER_H
#define SWEEP_SERVER_H

/* Starts a thread that answers any HTTP request on 127.0.0.1 with `[1]`. Returns its port, or 0. */
int server_start(void);

#endif
