/* What POSIX and libuv do not offer. A port to another system replaces platform_linux.c, and
 * bindings/modules/process/platform_linux.c. */
#ifndef WEIR_PLATFORM_H
#define WEIR_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* Bytes that the process may use: the machine's memory, or its cgroup's limit if that is less. */
uint64_t weir_platform_memory(void);

/* Cores that the process may use, by its affinity and its cgroup's quota. */
unsigned weir_platform_cores(void);

enum { WEIR_REGION_SIZE = 2 << 20 };

/* Zeroed memory, aligned to its size; or NULL. With `huge` it is one page where that is allowed. */
void *weir_platform_map_region(bool huge);

/* Frees a region from weir_platform_map_region. */
void weir_platform_unmap_region(void *region);

/* Lets the system have the whole pages within this part of a region, which stays usable. */
void weir_platform_discard(void *start, size_t size);

/* Has malloc give back what is free. */
void weir_platform_trim_heap(void);

/* A periodic signal to the thread that opened it. Caller-owned. */
typedef struct weir_ticker {
  timer_t timer;
  /* Runs in the signal handler. `ticks` is more than 1 if the thread was kept from running. */
  void (*on_tick)(struct weir_ticker *ticker, int ticks);
} weir_ticker;

/* Makes a ticker, which is stopped. False, with errno set, if the system refuses. */
bool weir_ticker_open(weir_ticker *ticker, void (*on_tick)(weir_ticker *ticker, int ticks));

/* Starts the ticker, or stops it if the period is 0. Safe in a signal handler. */
void weir_ticker_set(weir_ticker *ticker, long period_ns);

/* Frees the ticker's timer. */
void weir_ticker_close(weir_ticker *ticker);

#endif
