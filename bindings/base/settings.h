/* The options of a run, as the command line or an embedding program gives them. */
#ifndef BINDINGS_BASE_SETTINGS_H
#define BINDINGS_BASE_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "weir.h"

typedef struct runtime_settings {
  size_t memory; /* or 0, for half of what the machine allows */
  int64_t default_limit;
  int64_t grace_ns;
  bool virtual_time, seeded;
  enum { SYNC_FILES, SYNC_NORMAL, SYNC_FULL } sync;
  bool summary;
  enum { PROGRESS_SOON, PROGRESS_AT_ONCE, PROGRESS_NEVER } progress;
  const char *resume, *log, *trace, *listen; /* or NULL */
  bool has_signals;                          /* it handles the process's signals; only one can */
  bool then_exit;                            /* exit the process without freeing each object */
  weir_control *control;                     /* of the embedding program, or NULL */
  double virtual_epoch;
  int64_t seed;
} runtime_settings;

#endif
