/* What running commands takes over from the whole process: SIGCHLD, and the adoption of orphans.
 * Several loops may do so at once, and the last to finish gives both back to the host program. */
#ifndef PROCESS_TAKEOVER_H
#define PROCESS_TAKEOVER_H

#include <uv.h>

/* Starts the initialized handle for SIGCHLD, and has the process adopt orphans. */
void takeover_begin(uv_signal_t *handle, uv_signal_cb on_signal);

/* Stops the handle. The last call in the process restores what the host program had. */
void takeover_end(uv_signal_t *handle);

#endif
