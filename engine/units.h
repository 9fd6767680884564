/* Durations, sizes and rates as people write them. Letter case does not matter, nor does space
 * around numbers and units. Each parser returns false unless it understood all of the text. */
#ifndef WEIR_UNITS_H
#define WEIR_UNITS_H

#include <stdbool.h>
#include <stddef.h>

/* Reads a duration such as "90", "250ms", "1h30m" or "10 Seconds". */
bool weir_parse_duration(const char *text, size_t length, double *seconds);

/* Reads a size: "512"; "64K" and "64KiB" in powers of 1024; "64kB" in powers of 1000. */
bool weir_parse_size(const char *text, size_t length, double *bytes);

/* Reads a rate such as "5", "5/s", "15/10s" or "100 per minute". The period is never 0. */
bool weir_parse_rate(const char *text, size_t length, double *amount, double *period_seconds);

#endif
