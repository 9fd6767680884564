#ifndef SWEEP_REFUSING_H
#define SWEEP_REFUSING_H

#include <stdbool.h>

/* Whether the allocation that is being asked for is to fail. Any thread. */
__attribute__((visibility("default"))) bool sweep_refuses(void);

#endif
