/* The apostrophe that keeps a spreadsheet from running a cell. */
#ifndef CSV_GUARD_H
#define CSV_GUARD_H

#include <stdbool.h>
#include <stddef.h>

/* Whether a spreadsheet would run this text, or take it for a `sep=` line. Apostrophes at its start
 * are passed over, so that text which merely looks guarded gets a guard too, and is read back. */
bool guard_is_needed(const char *text, size_t length);

#endif
