/* Prints text that came from a script, a server or a file. */
#ifndef BINDINGS_TEXT_PRINT_H
#define BINDINGS_TEXT_PRINT_H

#include <stdio.h>

/* Prints the text masked, with control characters other than line breaks and tabs made visible.
 * Does not allocate. */
void print_masked(FILE *out, const char *text);

#endif
