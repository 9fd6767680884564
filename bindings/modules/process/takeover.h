/* What running commands takes over from the whole process: SIGCHLD, and the adoption of orphans.
 * Several loops may do so at once, and the last to finish gives both back to the host program. */
#ifndef PROCESS_TAKEOVER_H
#define PROCESS_TAKEOVER_H

#include <uv.h>

/* Starts and stops the handle for SIGCHLD. */
void takeover_begin(uv_signal_t *handle, uv_signal_cb on_signal);
void takeover_end(uv_signal_t *handle);

#endif
