/* Threads for the calls of libpq that block: looking a host up, logging in and cancelling. They are
 * not libuv's, since a cancelled task must not wait for a name server or a silent host. */
#ifndef POSTGRES_BACKGROUND_H
#define POSTGRES_BACKGROUND_H

/* Runs `work(data)` on a new thread that nobody joins. Returns 0 or an errno. */
int background_start(void (*work)(void *data), void *data);

/* Blocks until no such thread is left, or for a second. Call it before the process may exit, so
 * that requests to cancel get out and no thread is inside OpenSSL while that is torn down. */
void background_settle(void);

#endif
